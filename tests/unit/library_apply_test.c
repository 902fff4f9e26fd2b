// A model takes deltas while other threads score.
#include "runtime/base/gate.h"
#include "runtime/base/parallel.h"
#include "tests/support/check.h"
#include "tests/support/click_log.h"
#include "tests/support/devices/lazy.h"
#include "tests/support/live.h"

#include <omp.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static const DlrmOptions quiet = {.threads = 1};
static DlrmModel *model;
static int turns, stop_at;

static bool has_digest(const DlrmModelVersion *version) {
    DlrmModelVersion now;
    CHECK_OK(dlrm_model_version(model, &now));
    return text_equals(now.digest, version->digest);
}

static int apply_within(void *delta, UNUSED const DlrmProgress *progress) {
    CHECK_REFUSED(dlrm_model_apply(model, delta, &quiet), DLRM_BAD_INPUT, "from within a call");
    turns++;
    return 0;
}

// The model may be asked whenever the caller has a turn.
static int stop(void *base, UNUSED const DlrmProgress *progress) {
    CHECK(has_digest(base));
    return turns++ == stop_at;
}

static void check_callbacks(void) {
    DlrmData log = click_log_make(100, 1);
    DlrmSession *session;
    DlrmModelVersion base;
    CHECK_OK(dlrm_model_load(live_export(0), NULL, &quiet, &model));
    CHECK_OK(dlrm_model_version(model, &base));
    DlrmOptions options = {
        .context = (void *)live_delta(1), .progress = apply_within, .threads = 1};
    CHECK_OK(dlrm_session_open(model, &options, &session));
    CHECK_OK(dlrm_score(session, &log, NULL, &(DlrmScores){0}));
    dlrm_session_close(session);
    CHECK(turns > 0);

    options = (DlrmOptions){.context = &base, .progress = stop, .threads = 1};
    DlrmStatus status = DLRM_STOPPED;
    for (; status == DLRM_STOPPED; stop_at++) {
        CHECK(has_digest(&base));
        turns = 0;
        status = dlrm_model_apply(model, live_delta(1), &options);
    }
    CHECK(status == DLRM_OK && stop_at > 3 && !has_digest(&base));
    CHECK_REFUSED(dlrm_model_apply(model, NULL, NULL), DLRM_BAD_INPUT, "delta must not be NULL");
    CHECK_REFUSED(dlrm_model_apply(NULL, "", NULL), DLRM_BAD_INPUT, "model must not be NULL");
    CHECK_REFUSED(dlrm_model_version(model, NULL), DLRM_BAD_INPUT, "version must not be NULL");
    dlrm_model_close(model);
}

typedef enum Stay { AS_USER, AS_CHANGER, BEHIND_CLOSED_GATE } Stay;

static Gate gate;
static sem_t arrived, may_leave;

static void *stay(void *how) {
    GateVisit visit;
    (*(Stay *)how == AS_USER ? gate_enter : gate_begin_change)(&gate, &visit);
    if (*(Stay *)how == BEHIND_CLOSED_GATE) {
        gate_close(&gate);
    }
    sem_post(&arrived);
    sem_wait(&may_leave);
    if (*(Stay *)how == BEHIND_CLOSED_GATE) {
        fail_pop();
    }
    fail_pop();
    return NULL;
}

static void use(UNUSED void *unused) {
    GateVisit visit;
    gate_enter(&gate, &visit);
    fail_pop();
}

static void change(UNUSED void *unused) {
    GateVisit visit;
    gate_begin_change(&gate, &visit);
    gate_close(&gate);
    fail_pop();
    fail_pop();
}

// A child waits for no thread that it has lost, and uses nothing that one has half changed.
static void check_forks(void) {
    sem_init(&arrived, 0, 0);
    sem_init(&may_leave, 0, 0);
    for (Stay how = AS_USER; how <= BEHIND_CLOSED_GATE; how++) {
        pthread_t thread = thread_start(stay, &how);
        sem_wait(&arrived);
        if (fork() == 0) {
            alarm(20);
            Failure failure;
            _exit(fail_trap(use, NULL, &failure) + fail_trap(change, NULL, &failure));
        }
        int status;
        CHECK(wait(&status) > 0 && WIFEXITED(status) && WEXITSTATUS(status) == 2 - (int)how);
        sem_post(&may_leave);
        pthread_join(thread, NULL);
    }
}

int main(void) {
    setenv("XDG_CACHE_HOME", check_directory(), 1);
    omp_set_num_threads(1);
    AUTO_SCOPE;
    check_forks();
    check_live_models("cpu", true);
#ifndef __SANITIZE_THREAD__ // which has nothing to see in one thread
    backend_register(lazy_backend());
    check_live_models("lazy", false);
#endif
    check_callbacks();
    return 0;
}
