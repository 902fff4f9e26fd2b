// A child that is forked while a model scores can score too, or is told why not.
#include "runtime/base/parallel.h"
#include "runtime/base/text.h"
#include "tests/support/check.h"
#include "tests/support/click_log.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FORKS = 100 };

static const DlrmOptions quiet = {.threads = 1};
static DlrmData clicks;
static _Atomic bool done;
static int refusals;

static DlrmStatus score(DlrmModel *model) {
    DlrmSession *session;
    DlrmData data = clicks;
    data.rows = 1;
    CHECK_OK(dlrm_session_open(model, &quiet, &session));
    DlrmStatus status = dlrm_score(session, &data, NULL, &(DlrmScores){0});
    dlrm_session_close(session);
    return status;
}

static int score_in_child(void *model, UNUSED const DlrmProgress *progress) {
    int status;
    if (fork() == 0) {
        alarm(20);
        _exit(score(model) == DLRM_OK ? 0 : strstr(dlrm_error(), "forked") ? 1 : 2);
    }
    CHECK(wait(&status) > 0 && WIFEXITED(status) && WEXITSTATUS(status) < 2);
    refusals += WEXITSTATUS(status);
    return 0;
}

static void *keep_scoring(void *model) {
    while (!done) {
        CHECK_OK(score(model));
    }
    return NULL;
}

int main(void) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    return TEST_SKIPPED; // they have locks of their own
#endif
    setenv("XDG_CACHE_HOME", check_directory(), 1);
    AUTO_SCOPE;
    clicks = click_log_make(100, 1);
    const char *run = text_format("%s/run", check_directory());
    CHECK_OK(dlrm_train(
        &(DlrmTraining){.config_text = click_log_config, .output = run, .train = &clicks}, &quiet,
        NULL));

    DlrmModel *model;
    CHECK_OK(dlrm_model_load(run, NULL, &quiet, &model));
    pthread_t scorer = thread_start(keep_scoring, model);
    for (int i = 0; i < FORKS; i++) {
        score_in_child(model, NULL);
    }
    done = true;
    pthread_join(scorer, NULL);
    dlrm_model_close(model);

    const char *cached[] = {"embedding.store=host", "embedding.cache_mb=1", NULL};
    CHECK_OK(dlrm_model_load(run, cached, &quiet, &model));
    CHECK_OK(score(model));
    score_in_child(model, NULL);
    CHECK(refusals == 0);

    // An evaluation has the cache while it reports its progress.
    DlrmSession *session;
    DlrmOptions forking = {.context = model, .progress = score_in_child, .threads = 1};
    CHECK_OK(dlrm_session_open(model, &forking, &session));
    CHECK_OK(dlrm_evaluate(session, &clicks, &(const char *){0}));
    CHECK(refusals > 0);
    dlrm_session_close(session);
    dlrm_model_close(model);
    return 0;
}
