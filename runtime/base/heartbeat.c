#include "runtime/base/heartbeat.h"

#include <pthread.h>
#include <stdatomic.h>

Heartbeat heartbeat;

static pthread_mutex_t poll_lock = PTHREAD_MUTEX_INITIALIZER;
static void (*poller)(void *), *poll_context;
static _Thread_local HeartbeatObserver own_observer;

static void count_tick(void) {
    atomic_fetch_add_explicit(&heartbeat.ticks, 1, memory_order_relaxed);
}

void heartbeat_set_timeout(double seconds) {
    count_tick();
    heartbeat.timeout = seconds;
}

void heartbeat_step(int64_t step) {
    heartbeat.step = step;
    count_tick();
}

void heartbeat_tick(void) {
    count_tick();
    if (own_observer) {
        own_observer();
    }
}

HeartbeatObserver heartbeat_observe(HeartbeatObserver observer) {
    HeartbeatObserver before = own_observer;
    own_observer = observer;
    return before;
}

void heartbeat_wait_begin(const char *operation, bool collective) {
    heartbeat.operation = operation;
    heartbeat.collectives += collective;
}

void heartbeat_wait_end(void) {
    heartbeat.operation = NULL;
    count_tick();
}

void heartbeat_set_poll(void (*poll)(void *), void *context) {
    pthread_mutex_lock(&poll_lock);
    poller = poll;
    poll_context = context;
    pthread_mutex_unlock(&poll_lock);
}

void heartbeat_poll(void) {
    pthread_mutex_lock(&poll_lock);
    if (poller) {
        poller(poll_context);
    }
    pthread_mutex_unlock(&poll_lock);
}
