#include "runtime/sentinel.h"

#include "runtime/cleanup.h"
#include "runtime/clock.h"
#include "runtime/log.h"
#include "runtime/memory.h"
#include "runtime/text.h"
#include "runtime/world.h"

#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NAP_SECONDS 0.02
#define ANSWER_SECONDS 2.0 // a rank that is silent for this long is taken as lost

// Rank 0 prints the first FAILED that it gets, and has the others CLEAN_UP before it aborts.
// A rank without progress sends ASK to all, and each gives its ANSWER.
enum { TAG_FAILED, TAG_CLEAN_UP, TAG_CLEANED, TAG_ASK, TAG_ANSWER };

typedef struct RankState {
    bool answered;
    double idle_seconds;
    int64_t collectives; // that it has entered
} RankState;

typedef union Message {
    Failure failure;
    RankState state;
} Message;

static struct {
    pthread_t thread;
    bool running, with_peers;
    MPI_Comm comm;
    atomic_bool stopping, ending;
    _Atomic double timeout;
    _Atomic int64_t progress, step, collectives;
    const char *_Atomic operation;
    pthread_mutex_t poll_lock;
    void (*poll)(void *);
    void *poll_context;
    // The sentinel thread's own.
    int64_t progress_seen;
    double progress_time;
    RankState *states;
    atomic_int cleaned;
} sentinel = {.poll_lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local bool is_sentinel;

void sentinel_set_timeout(double seconds) {
    sentinel_tick();
    sentinel.timeout = seconds;
}

void sentinel_step(int64_t step) {
    sentinel.step = step;
    sentinel_tick();
}

void sentinel_tick(void) {
    atomic_fetch_add_explicit(&sentinel.progress, 1, memory_order_relaxed);
}

void sentinel_wait_begin(const char *operation, bool collective) {
    sentinel.operation = operation;
    sentinel.collectives += collective;
}

void sentinel_wait_end(void) {
    sentinel.operation = NULL;
    sentinel_tick();
}

void sentinel_set_poll(void (*poll)(void *), void *context) {
    pthread_mutex_lock(&sentinel.poll_lock);
    sentinel.poll = poll;
    sentinel.poll_context = context;
    pthread_mutex_unlock(&sentinel.poll_lock);
}

// Never waits, since the peer may be dead. So `data` must stay where it is.
static void send_to(int peer, int tag, const void *data, size_t bytes) {
    MPI_Request request;
    MPI_Isend(data, (int)bytes, MPI_BYTE, peer, tag, sentinel.comm, &request);
    MPI_Request_free(&request);
} // NOLINT(*MPI-Checker): the request is freed

static void send_to_others(int tag) {
    for (int peer = 0; peer < world_size(); peer++) {
        if (peer != world_rank()) {
            send_to(peer, tag, NULL, 0);
        }
    }
}

static RankState own_state(void) {
    if (sentinel.progress != sentinel.progress_seen) {
        sentinel.progress_seen = sentinel.progress;
        sentinel.progress_time = clock_seconds();
    }
    return (RankState){.answered = true,
                       .idle_seconds = clock_seconds() - sentinel.progress_time,
                       .collectives = sentinel.collectives};
}

// Handles the messages that have come. Returns true, with `failure` set, if one reports a failure.
static bool read_messages(Failure *failure) {
    static RankState answer;
    int waiting = sentinel.with_peers;
    while (waiting) {
        MPI_Status status;
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, sentinel.comm, &waiting, &status);
        if (!waiting) {
            break;
        }
        Message message;
        int peer = status.MPI_SOURCE, tag = status.MPI_TAG;
        MPI_Recv(&message, sizeof message, MPI_BYTE, peer, tag, sentinel.comm, MPI_STATUS_IGNORE);
        if (tag == TAG_FAILED) {
            *failure = message.failure;
            return true;
        }
        if (tag == TAG_CLEAN_UP) {
            sentinel.ending = true;
            cleanup_run(false);
            send_to(peer, TAG_CLEANED, NULL, 0);
        } else if (tag == TAG_CLEANED) {
            sentinel.cleaned++;
        } else if (tag == TAG_ASK) {
            answer = own_state();
            send_to(peer, TAG_ANSWER, &answer, sizeof answer);
        } else {
            sentinel.states[peer] = message.state;
        }
    }
    return false;
}

static void nap(void) {
    Failure later;
    clock_sleep(NAP_SECONDS);
    if (is_sentinel) {
        read_messages(&later);
    }
}

static void nap_for(double seconds) {
    for (double end = clock_seconds() + seconds; clock_seconds() < end;) {
        nap();
    }
}

__attribute__((noreturn)) static void report_and_abort(const Failure *failure, int lost_ranks) {
    fflush(stdout);
    log_failure(failure);
    if (sentinel.with_peers) {
        send_to_others(TAG_CLEAN_UP);
        double end = clock_seconds() + ANSWER_SECONDS;
        do {
            nap();
        } while (sentinel.cleaned < world_size() - 1 - lost_ranks && clock_seconds() < end);
    }
    cleanup_run(false);
    if (sentinel.with_peers) {
        signal(SIGALRM, SIG_DFL);
        alarm(10); // an abort can hang on a dead link
        MPI_Abort(sentinel.comm, (int)failure->status);
    }
    _exit((int)failure->status);
}

void sentinel_end_job(const Failure *failure) {
    if (atomic_exchange(&sentinel.ending, true)) {
        nap_for(60); // another thread or rank is ending the job
        _exit((int)failure->status);
    }
    if (sentinel.with_peers && world_rank() != 0) {
        send_to(0, TAG_FAILED, failure, sizeof *failure);
        nap_for(2 * ANSWER_SECONDS + 1 + world_rank()); // only if rank 0 is lost does this end
    }
    report_and_abort(failure, 0);
}

// The ranks that did not answer; if all did, those that have entered the fewest collectives.
static void add_missing_ranks(Text *text) {
    int64_t most = 0;
    bool silent = false;
    for (int rank = 0; rank < world_size(); rank++) {
        silent |= !sentinel.states[rank].answered;
        most = MAX(most, sentinel.states[rank].collectives);
    }
    int listed = 0;
    for (int rank = 0; rank < world_size() && listed < 64; rank++) {
        const RankState *state = &sentinel.states[rank];
        if (silent ? !state->answered : state->collectives < most) {
            text_add(text, "%s%d", listed++ ? ", " : "; missing: rank ", rank);
        }
    }
    text_add(text, "%s", !listed ? "" : silent ? " (no answer)" : " (alive, but has not arrived)");
}

// Ranks take turns to ask, so that the lowest one alive reports.
static void watch_progress(void) {
    double timeout = sentinel.timeout, turn = MIN(world_rank(), 8) * (ANSWER_SECONDS + 1);
    if (timeout <= 0 || own_state().idle_seconds < timeout + turn || sentinel.ending) {
        return;
    }
    memset(sentinel.states, 0, (size_t)world_size() * sizeof(RankState));
    if (sentinel.with_peers) {
        send_to_others(TAG_ASK);
        nap_for(ANSWER_SECONDS);
    }
    sentinel.states[world_rank()] = own_state();
    int lost_ranks = 0;
    for (int rank = 0; rank < world_size(); rank++) {
        lost_ranks += !sentinel.states[rank].answered;
        if (sentinel.states[rank].answered && sentinel.states[rank].idle_seconds < timeout) {
            sentinel.progress_time = clock_seconds() - sentinel.states[rank].idle_seconds;
            return;
        }
    }
    Text text = {0};
    const char *operation = sentinel.operation;
    text_add(&text, "no progress for %s (train.timeout) at step %lld: rank %d waits in %s",
             text_duration(timeout).chars, (long long)sentinel.step, world_rank(),
             operation ? operation : "its own work");
    add_missing_ranks(&text);
    Failure failure = {.status = EXIT_ERROR};
    snprintf(failure.message, sizeof failure.message, "%s", text.chars);
    text_free(&text);
    if (!atomic_exchange(&sentinel.ending, true)) {
        report_and_abort(&failure, lost_ranks);
    }
}

static void *watch(void *unused) {
    is_sentinel = true;
    while (!sentinel.stopping) {
        Failure failure;
        if (read_messages(&failure) && !atomic_exchange(&sentinel.ending, true)) {
            report_and_abort(&failure, 0);
        }
        watch_progress();
        pthread_mutex_lock(&sentinel.poll_lock);
        if (sentinel.poll && !sentinel.ending) {
            sentinel.poll(sentinel.poll_context);
        }
        pthread_mutex_unlock(&sentinel.poll_lock);
        clock_sleep(NAP_SECONDS);
    }
    return unused;
}

static void on_mpi_error(MPI_Comm *comm, int *code, ...) { // NOLINT(*-non-const-parameter)
    (void)comm;
    char cause[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(*code, cause, &length);
    fail(EXIT_ERROR, "rank %d lost its peers at step %lld: %s", world_rank(),
         (long long)sentinel.step, cause);
}

void sentinel_start(bool with_peers) {
    if (with_peers) {
        MPI_Comm_dup(MPI_COMM_WORLD, &sentinel.comm);
        MPI_Comm_set_errhandler(sentinel.comm, MPI_ERRORS_RETURN);
        MPI_Errhandler handler;
        MPI_Comm_create_errhandler(on_mpi_error, &handler);
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
        MPI_Errhandler_free(&handler);
    }
    sentinel.states = NEW(RankState, world_size());
    sentinel.with_peers = with_peers;
    sentinel.progress_time = clock_seconds();
    if (pthread_create(&sentinel.thread, NULL, watch, NULL) != 0) {
        fail(EXIT_ERROR, "out of memory: cannot start a thread");
    }
    sentinel.running = true;
}

void sentinel_stop(void) {
    if (sentinel.running) {
        sentinel.stopping = true;
        pthread_join(sentinel.thread, NULL);
        sentinel.running = sentinel.with_peers = false;
        free(sentinel.states);
    }
}
