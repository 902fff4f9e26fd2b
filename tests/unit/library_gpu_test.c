// One thread loads, scores and closes models on the GPU while another trains, and so captures
// graphs. Neither changes the other's bits.
#include "runtime/base/parallel.h"
#include "runtime/base/text.h"
#include "tests/support/check.h"
#include "tests/support/click_log.h"

#include <stdlib.h>

enum { ROWS = 300, RUNS = 3 };

static const DlrmOptions quiet = {.threads = 1};
static DlrmData clicks;
static _Atomic bool trained;

static const char *place(int run) {
    return text_format("%s/%d", check_directory(), run);
}

static const char *train(int number) {
    DlrmRun *run;
    CHECK_OK(dlrm_train(
        &(DlrmTraining){.config_text = click_log_config,
                        .overrides = (const char *[]){"train.device=cuda", "train.epochs=3", NULL},
                        .output = place(number),
                        .train = &clicks,
                        .valid = &clicks},
        &quiet, &run));
    return click_log_result(run, "digest");
}

static double last_score(void) {
    AUTO_SCOPE;
    DlrmModel *model;
    DlrmSession *session;
    DlrmScores scores;
    CHECK_OK(dlrm_model_load(place(0), NULL, &quiet, &model));
    CHECK_OK(dlrm_session_open(model, &quiet, &session));
    CHECK_OK(dlrm_evaluate(session, &clicks, &(const char *){0}));
    CHECK_OK(dlrm_score(session, &clicks, NULL, &scores));
    double score = scores.values[ROWS - 1];
    dlrm_session_close(session);
    dlrm_model_close(model);
    return score;
}

static void *keep_scoring(void *expected) {
    while (!trained) {
        CHECK(last_score() == *(double *)expected);
    }
    return NULL;
}

int main(void) {
    device_close(check_open_gpu());
    setenv("XDG_CACHE_HOME", check_directory(), 1);
    AUTO_SCOPE;
    clicks = click_log_make(ROWS, 1);
    const char *digest = train(0);
    double expected = last_score();
    pthread_t scorer = thread_start(keep_scoring, &expected);
    for (int run = 1; run <= RUNS; run++) {
        CHECK(text_equals(train(run), digest));
    }
    trained = true;
    pthread_join(scorer, NULL);
    return 0;
}
