// The library trains HSTU on columns of text, and recommends from its export on several threads.
#include "app/library/dlrm.h"
#include "runtime/base/parallel.h"
#include "runtime/base/text.h"
#include "tests/support/check.h"
#include "tests/support/click_log.h"

#include <stdlib.h>

static const char *const items[] = {"a, \"b\"", "007", "c", "d", "c", "d", "e"};
static const DlrmColumn column = {
    .name = "items", .texts = items, .offsets = (const int64_t[]){0, 4, 4, 7}};
static const DlrmData rows = {.columns = &column, .column_count = 1, .rows = 3};
static const DlrmOptions quiet = {.threads = 1};

// The first row lacks one item, the second all five, and the third two.
static void *recommend(void *model) {
    DlrmSession *session;
    DlrmRecommendations found;
    CHECK_OK(dlrm_session_open(model, &quiet, &session));
    CHECK_REFUSED(dlrm_recommend(session, &rows, 0, &found), DLRM_BAD_INPUT, "from 1 to 10000");
    CHECK_REFUSED(dlrm_score(session, &rows, NULL, &(DlrmScores){0}), DLRM_BAD_INPUT, "recommend");
    for (int k = 1; k <= 6; k++) {
        CHECK_OK(dlrm_recommend(session, &rows, k, &found));
        CHECK(found.count == 1 + MIN(k, 5) + MIN(k, 2) && !found.numbers);
        const DlrmRecommendation *last = &found.lines[found.count - 1];
        CHECK(text_equals(found.lines[0].item, "e") && text_equals(found.lines[1].item, "007"));
        CHECK(last->row == 2 && last->rank == MIN(k, 2));
        CHECK(TEXT_ANY(text_equals, last->item, items[0], items[1]));
    }
    dlrm_session_close(session);
    return NULL;
}

int main(void) {
    const char *directory = check_directory();
    setenv("XDG_CACHE_HOME", directory, 1);
    AUTO_SCOPE;
    const char *run = text_format("%s/run", directory), *export = text_format("%s/out", directory);
    CHECK_OK(dlrm_train(
        &(DlrmTraining){.config_text =
                            "{data: {bags: [items]}, model: {name: hstu}, train: {device: cpu}}",
                        .output = run,
                        .train = &rows},
        &quiet, NULL));
    CHECK_OK(dlrm_export(run, export, &quiet));
    DlrmModel *model;
    CHECK_OK(dlrm_model_load(export, NULL, &quiet, &model));
    pthread_t other = thread_start(recommend, model);
    recommend(model);
    pthread_join(other, NULL);
    dlrm_model_close(model);
    return 0;
}
