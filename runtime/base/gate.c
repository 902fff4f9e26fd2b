#include "runtime/base/gate.h"

#include "runtime/base/clock.h"
#include "runtime/base/fail.h"
#include "runtime/base/fork_safe.h"
#include "runtime/base/heartbeat.h"

#include <math.h>
#include <time.h>

#define FIRST_PATIENCE 0.02 // seconds
#define TICK_SECONDS 0.1

// All gates share these, so that a forked child can set them right.
FORK_SAFE_MUTEX(gates_lock)
static pthread_cond_t moved;
static LIST_HEAD(, GateVisit) visits;

static void create_condition(void) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&moved, &attributes);
    pthread_condattr_destroy(&attributes);
}

static bool is_own(const GateVisit *visit) {
    return pthread_equal(visit->thread, pthread_self());
}

static void forget_other_threads(void) {
    create_condition();
    for (GateVisit *visit = LIST_FIRST(&visits); visit; visit = LIST_NEXT(visit, link)) {
        Gate *gate = visit->gate;
        if (is_own(visit)) {
            continue;
        }
        LIST_REMOVE(visit, link);
        if (gate->changer == visit) {
            *gate = (Gate){.state = gate->state == GATE_CLOSED ? GATE_CLOSED : GATE_OPEN,
                           .lost_changer = true};
        }
    }
}

__attribute__((constructor)) static void watch_forks(void) {
    create_condition();
    pthread_atfork(NULL, NULL, forget_other_threads);
}

typedef enum Visitors { OWN_VISITS, ALL_USERS, AWAITED_USERS } Visitors;

static bool has_any(const Gate *gate, Visitors which) {
    const GateVisit *visit;
    LIST_FOREACH(visit, &visits, link) {
        if (visit->gate == gate && (which == OWN_VISITS  ? is_own(visit)
                                    : which == ALL_USERS ? visit != gate->changer
                                                         : visit->awaited)) {
            return true;
        }
    }
    return false;
}

static void leave(void *context) {
    GateVisit *visit = context;
    Gate *gate = visit->gate;
    pthread_mutex_lock(&gates_lock);
    LIST_REMOVE(visit, link);
    if (gate->changer) {
        gate->changer = gate->changer == visit ? NULL : gate->changer;
        pthread_cond_broadcast(&moved);
    }
    pthread_mutex_unlock(&gates_lock);
}

// Gives up the lock.
static void admit(Gate *gate, GateVisit *visit) {
    *visit = (GateVisit){.gate = gate, .thread = pthread_self()};
    LIST_INSERT_HEAD(&visits, visit, link);
    pthread_mutex_unlock(&gates_lock);
    fail_push(leave, visit);
}

__attribute__((noreturn)) static void fail_forked(void) {
    pthread_mutex_unlock(&gates_lock);
    fail(EXIT_ERROR,
         "this process was forked while another thread was changing the model; load it again");
}

void gate_enter(Gate *gate, GateVisit *visit) {
    pthread_mutex_lock(&gates_lock);
    while (gate->state != GATE_OPEN && !has_any(gate, OWN_VISITS)) {
        if (gate->lost_changer) {
            fail_forked();
        }
        pthread_cond_wait(&moved, &gates_lock);
    }
    admit(gate, visit);
}

// False once the clock has passed `end`.
static bool wait_until(double end) {
    struct timespec time = {.tv_sec = (time_t)end, .tv_nsec = (long)(fmod(end, 1) * 1e9)};
    return pthread_cond_timedwait(&moved, &gates_lock, &time) == 0;
}

// The tick may fail, or enter a gate.
static void wait_and_tick(void) {
    wait_until(clock_seconds() + TICK_SECONDS);
    pthread_mutex_unlock(&gates_lock);
    heartbeat_tick();
    pthread_mutex_lock(&gates_lock);
}

void gate_begin_change(Gate *gate, GateVisit *visit) {
    pthread_mutex_lock(&gates_lock);
    if (gate->lost_changer) {
        fail_forked();
    }
    if (has_any(gate, OWN_VISITS)) {
        pthread_mutex_unlock(&gates_lock);
        fail(EXIT_INPUT, "a model cannot be changed from within a call that uses it");
    }
    while (gate->changer) {
        wait_and_tick();
    }
    gate->changer = visit;
    admit(gate, visit);
}

static void open_gate(void *gate) {
    pthread_mutex_lock(&gates_lock);
    ((Gate *)gate)->state = GATE_OPEN;
    pthread_cond_broadcast(&moved);
    pthread_mutex_unlock(&gates_lock);
}

static bool try_to_close(Gate *gate, double patience) {
    gate->state = GATE_CLOSING;
    for (double end = clock_seconds() + patience; has_any(gate, ALL_USERS) && wait_until(end);) {
    }
    gate->state = has_any(gate, ALL_USERS) ? GATE_OPEN : GATE_CLOSED;
    return gate->state == GATE_CLOSED;
}

static void await_slow_users(const Gate *gate) {
    GateVisit *visit;
    LIST_FOREACH(visit, &visits, link) {
        visit->awaited |= visit->gate == gate && visit != gate->changer;
    }
    pthread_cond_broadcast(&moved);
    while (has_any(gate, AWAITED_USERS)) {
        wait_and_tick();
    }
}

void gate_close(Gate *gate) {
    pthread_mutex_lock(&gates_lock);
    for (int tries = 0; !try_to_close(gate, ldexp(FIRST_PATIENCE, 2 * tries)); tries++) {
        await_slow_users(gate);
    }
    pthread_mutex_unlock(&gates_lock);
    fail_push(open_gate, gate);
}
