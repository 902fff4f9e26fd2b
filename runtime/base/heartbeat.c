#include "runtime/base/heartbeat.h"

#include <pthread.h>
#include <stdatomic.h>

Heartbeat heartbeat;

static pthread_mutex_t poll_lock = PTHREAD_MUTEX_INITIALIZER;
static void (*poller)(void *), *poll_context;

void heartbeat_set_timeout(double seconds) {
    heartbeat_tick();
    heartbeat.timeout = seconds;
}

void heartbeat_step(int64_t step) {
    heartbeat.step = step;
    heartbeat_tick();
}

void heartbeat_tick(void) {
    atomic_fetch_add_explicit(&heartbeat.ticks, 1, memory_order_relaxed);
}

void heartbeat_wait_begin(const char *operation, bool collective) {
    heartbeat.operation = operation;
    heartbeat.collectives += collective;
}

void heartbeat_wait_end(void) {
    heartbeat.operation = NULL;
    heartbeat_tick();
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
