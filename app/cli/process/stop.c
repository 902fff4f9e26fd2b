#include "app/cli/process/stop.h"

#include "runtime/base/cleanup.h"
#include "runtime/base/clock.h"
#include "runtime/base/parallel.h"

#include <limits.h>
#include <signal.h>
#include <stdatomic.h>

static const struct {
    int number;
    StopReason reason;
} signals[] = {{SIGINT, STOP_INTERRUPT},    {SIGTERM, STOP_TERMINATION}, {SIGHUP, STOP_HANGUP},
               {SIGUSR1, STOP_USER_SIGNAL}, {SIGUSR2, STOP_USER_SIGNAL}, {SIGQUIT, STOP_NONE},
               {SIGXCPU, STOP_NONE}};

static struct {
    atomic_int reason, fatal_signal;
    atomic_bool listening, interrupted, watching_file;
    _Atomic double deadline;
    char output[PATH_MAX]; // empty but on rank 0
    sem_t woken;
    pthread_mutex_t lock; // for what may_abandon sets, below
    char state[256];
    double grace, requested;
} stop = {.deadline = INFINITY, .grace = INFINITY, .lock = PTHREAD_MUTEX_INITIALIZER};

static void on_signal(int number) {
    int i = 0;
    while (signals[i].number != number) {
        i++;
    }
    if (stop.listening && signals[i].reason &&
        !(number == SIGINT && atomic_exchange(&stop.interrupted, true))) {
        stop.reason = signals[i].reason;
    } else {
        signal(number, SIG_DFL);
        stop.fatal_signal = number;
        sem_post(&stop.woken);
    }
}

static StopReason stop_requested(UNUSED void *unused) {
    if (!stop.reason && clock_seconds() >= stop.deadline) {
        stop.reason = STOP_TIME;
    }
    return stop.reason;
}

static void may_abandon(UNUSED void *unused, double grace, const char *state) {
    pthread_mutex_lock(&stop.lock);
    snprintf(stop.state, sizeof stop.state, "%s", state);
    stop.grace = grace;
    stop.requested = INFINITY;
    pthread_mutex_unlock(&stop.lock);
}

static void look_for_file(UNUSED void *unused) {
    stop.watching_file = true;
    if (!stop.reason && stop.output[0] && run_take_stop_file(stop.output)) {
        stop.reason = STOP_FILE;
    }
}

// The lock is kept while the job ends, so that the main thread begins no unsaved work.
static void *act_on_requests(void *unused) {
    while (!stop.fatal_signal) {
        if (stop.watching_file) {
            look_for_file(NULL);
        }
        pthread_mutex_lock(&stop.lock);
        if (stop_requested(NULL)) {
            stop.requested = fmin(stop.requested, clock_seconds());
            if (clock_seconds() >= stop.requested + stop.grace) {
                fail(EXIT_STOPPED, "stopped by %s %s", stop_reason_name(stop.reason), stop.state);
            }
        }
        pthread_mutex_unlock(&stop.lock);
        clock_wait(&stop.woken, STOP_FILE_SECONDS);
    }
    cleanup_run(true);
    raise(stop.fatal_signal);
    return unused;
}

// A signal that was ignored, as under nohup, stays so. But a run always takes the usual requests.
static void catch_signals(bool for_run) {
    for (int i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction old, action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
        sigaction(signals[i].number, NULL, &old);
        if (old.sa_handler != SIG_IGN ||
            (for_run && signals[i].reason && signals[i].number != SIGHUP)) {
            sigaction(signals[i].number, &action, NULL);
        }
    }
}

void stop_catch_signals(void) {
    sem_init(&stop.woken, 0, 0);
    pthread_detach(thread_start(act_on_requests, NULL));
    catch_signals(false);
}

RunControl stop_listen(const Comm *comm, const Config *config) {
    if (comm->rank == 0) {
        snprintf(stop.output, sizeof stop.output, "%s", config->output);
    }
    if (config->train.time_limit > 0) {
        stop.deadline = clock_seconds() + config->train.time_limit;
    }
    stop.listening = true;
    catch_signals(true);
    return (RunControl){
        .stop_requested = stop_requested, .may_abandon = may_abandon, .claimed = look_for_file};
}
