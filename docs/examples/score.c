// Scores three items for one user, with a model of clicks.csv: score MODEL
#include <dlrm.h>
#include <math.h>
#include <stdio.h>

static void print_warning(void *file, DlrmLevel level, const char *text) {
    if (level == DLRM_WARNING) {
        fprintf(file, "warning: %s\n", text);
    }
}

static DlrmStatus rank(DlrmSession *session) {
    const DlrmColumn visit[] = {
        {.name = "user", .integers = (const int64_t[]){114}},
        {.name = "device", .texts = (const char *[]){"phone"}},
    };
    const char *items[] = {"ad-14", "ad-18", "ad-3"};
    const DlrmColumn candidates[] = {
        {.name = "item", .texts = items},
        {.name = "price", .numbers = (const double[]){35.25, 16.49, NAN}},
        // Two genres, none, and one.
        {.name = "genres",
         .texts = (const char *[]){"comedy", "news", "drama"},
         .offsets = (const int64_t[]){0, 2, 2, 3}},
    };
    DlrmData rows = {.columns = candidates, .column_count = 3, .rows = 3};
    DlrmData context = {.columns = visit, .column_count = 2, .rows = 1};
    DlrmScores scores;
    DlrmStatus status = dlrm_score(session, &rows, &context, &scores);
    for (int64_t row = 0; status == DLRM_OK && row < scores.rows; row++) {
        printf("%s,%.9g\n", items[row], scores.values[row * scores.columns]);
    }
    return status;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: score MODEL\n");
        return DLRM_BAD_INPUT;
    }
    DlrmOptions options = {.message = print_warning, .context = stderr};
    DlrmModel *model = NULL;
    DlrmSession *session = NULL;
    DlrmStatus status = dlrm_model_load(argv[1], NULL, &options, &model);
    if (status == DLRM_OK) {
        status = dlrm_session_open(model, &options, &session);
    }
    if (status == DLRM_OK) {
        status = rank(session);
    }
    if (status != DLRM_OK) {
        fprintf(stderr, "error: %s\n", dlrm_error());
    }
    dlrm_session_close(session);
    dlrm_model_close(model);
    return (int)status;
}
