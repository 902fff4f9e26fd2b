#include "app/cli/process/watchdog.h"

#include "app/cli/process/terminal.h"
#include "runtime/base/cleanup.h"
#include "runtime/base/clock.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/parallel.h"
#include "runtime/base/text.h"
#include "runtime/base/units.h"

#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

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
    int rank, ranks;
    MPI_Comm comm;
    atomic_bool stopping, ending;
    // The watchdog thread's own.
    int64_t ticks_seen;
    double progress_time;
    RankState *states;
    atomic_int cleaned;
} watchdog;

static _Thread_local bool is_watchdog;

// Never waits, since the peer may be dead. So `data` must stay where it is.
static void send_to(int peer, int tag, const void *data, size_t bytes) {
    MPI_Request request;
    MPI_Isend(data, (int)bytes, MPI_BYTE, peer, tag, watchdog.comm, &request);
    MPI_Request_free(&request);
} // NOLINT(*MPI-Checker): the request is freed

static void send_to_others(int tag) {
    for (int peer = 0; peer < watchdog.ranks; peer++) {
        if (peer != watchdog.rank) {
            send_to(peer, tag, NULL, 0);
        }
    }
}

static RankState own_state(void) {
    if (heartbeat.ticks != watchdog.ticks_seen) {
        watchdog.ticks_seen = heartbeat.ticks;
        watchdog.progress_time = clock_seconds();
    }
    return (RankState){.answered = true,
                       .idle_seconds = clock_seconds() - watchdog.progress_time,
                       .collectives = heartbeat.collectives};
}

// Handles the messages that have come. Returns true, with `failure` set, if one reports a failure.
static bool read_messages(Failure *failure) {
    static RankState answer;
    int waiting = watchdog.ranks > 1;
    while (waiting) {
        MPI_Status status;
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, watchdog.comm, &waiting, &status);
        if (!waiting) {
            break;
        }
        Message message;
        int peer = status.MPI_SOURCE, tag = status.MPI_TAG;
        MPI_Recv(&message, sizeof message, MPI_BYTE, peer, tag, watchdog.comm, MPI_STATUS_IGNORE);
        if (tag == TAG_FAILED) {
            *failure = message.failure;
            return true;
        }
        if (tag == TAG_CLEAN_UP) {
            watchdog.ending = true;
            cleanup_run(false);
            send_to(peer, TAG_CLEANED, NULL, 0);
        } else if (tag == TAG_CLEANED) {
            watchdog.cleaned++;
        } else if (tag == TAG_ASK) {
            answer = own_state();
            send_to(peer, TAG_ANSWER, &answer, sizeof answer);
        } else {
            watchdog.states[peer] = message.state;
        }
    }
    return false;
}

static void nap(void) {
    Failure later;
    clock_sleep(NAP_SECONDS);
    if (is_watchdog) {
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
    terminal_show_failure(failure);
    if (watchdog.ranks > 1) {
        send_to_others(TAG_CLEAN_UP);
        double end = clock_seconds() + ANSWER_SECONDS;
        do {
            nap();
        } while (watchdog.cleaned < watchdog.ranks - 1 - lost_ranks && clock_seconds() < end);
    }
    cleanup_run(false);
    if (watchdog.ranks > 1) {
        signal(SIGALRM, SIG_DFL);
        alarm(10); // an abort can hang on a dead link
        MPI_Abort(watchdog.comm, (int)failure->status);
    }
    _exit((int)failure->status);
}

void watchdog_end_job(const Failure *failure) {
    if (atomic_exchange(&watchdog.ending, true)) {
        nap_for(60); // another thread or rank is ending the job
        _exit((int)failure->status);
    }
    if (watchdog.ranks > 1 && watchdog.rank != 0) {
        send_to(0, TAG_FAILED, failure, sizeof *failure);
        nap_for(2 * ANSWER_SECONDS + 1 + watchdog.rank); // only if rank 0 is lost does this end
    }
    report_and_abort(failure, 0);
}

// The ranks that did not answer; if all did, those that have entered the fewest collectives.
static void add_missing_ranks(Text *text) {
    int64_t most = 0;
    bool silent = false;
    for (int rank = 0; rank < watchdog.ranks; rank++) {
        silent |= !watchdog.states[rank].answered;
        most = MAX(most, watchdog.states[rank].collectives);
    }
    int listed = 0;
    for (int rank = 0; rank < watchdog.ranks && listed < 64; rank++) {
        const RankState *state = &watchdog.states[rank];
        if (silent ? !state->answered : state->collectives < most) {
            text_add(text, "%s%d", listed++ ? ", " : "; missing: rank ", rank);
        }
    }
    text_add(text, "%s", !listed ? "" : silent ? " (no answer)" : " (alive, but has not arrived)");
}

// Ranks take turns to ask, so that the lowest one alive reports.
static void watch_progress(void) {
    double timeout = heartbeat.timeout, turn = MIN(watchdog.rank, 8) * (ANSWER_SECONDS + 1);
    if (timeout <= 0 || own_state().idle_seconds < timeout + turn || watchdog.ending) {
        return;
    }
    memset(watchdog.states, 0, (size_t)watchdog.ranks * sizeof(RankState));
    if (watchdog.ranks > 1) {
        send_to_others(TAG_ASK);
        nap_for(ANSWER_SECONDS);
    }
    watchdog.states[watchdog.rank] = own_state();
    int lost_ranks = 0;
    for (int rank = 0; rank < watchdog.ranks; rank++) {
        lost_ranks += !watchdog.states[rank].answered;
        if (watchdog.states[rank].answered && watchdog.states[rank].idle_seconds < timeout) {
            watchdog.progress_time = clock_seconds() - watchdog.states[rank].idle_seconds;
            return;
        }
    }
    AUTO(text_free) Text text = {0};
    const char *operation = heartbeat.operation;
    text_add(&text, "no progress for %s (train.timeout) at step %lld: rank %d waits in %s",
             text_duration(timeout).chars, (long long)heartbeat.step, watchdog.rank,
             operation ? operation : "its own work");
    add_missing_ranks(&text);
    Failure failure = {.status = EXIT_ERROR};
    snprintf(failure.message, sizeof failure.message, "%s", text.chars);
    if (!atomic_exchange(&watchdog.ending, true)) {
        report_and_abort(&failure, lost_ranks);
    }
}

static void *watch(void *unused) {
    is_watchdog = true;
    while (!watchdog.stopping) {
        Failure failure;
        if (read_messages(&failure) && !atomic_exchange(&watchdog.ending, true)) {
            report_and_abort(&failure, 0);
        }
        watch_progress();
        if (!watchdog.ending) {
            heartbeat_poll();
        }
        clock_sleep(NAP_SECONDS);
    }
    return unused;
}

void watchdog_start(const Comm *comm) {
    watchdog.rank = comm->rank;
    watchdog.ranks = comm->size;
    if (comm->size > 1) {
        MPI_Comm_dup(MPI_COMM_WORLD, &watchdog.comm);
        MPI_Comm_set_errhandler(watchdog.comm, MPI_ERRORS_RETURN);
    }
    watchdog.states = NEW(RankState, comm->size);
    watchdog.progress_time = clock_seconds();
    watchdog.thread = thread_start(watch, NULL);
}

void watchdog_stop(void) {
    watchdog.stopping = true;
    pthread_join(watchdog.thread, NULL);
    watchdog.ranks = 1;
}
