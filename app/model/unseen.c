#include "app/model/unseen.h"

#include "runtime/base/log.h"

#include <stdatomic.h>

enum { LEAST_CELLS = 50 };

void session_count_unseen(Session *session, int64_t rows) {
    int count = session->model->layout.columns.count;
    AUTO_FREE int64_t *ids = NEW(int64_t, 2L * count);
    embedding_take_unseen(session->embedding, ids, ids + count);
    for (int c = 0; c < count; c++) {
        session->unseen[c] = (UnseenCount){.cells = rows, .ids = ids[c], .unseen = ids[count + c]};
    }
}

static double share_of(UnseenCount count) {
    return count.ids ? (double)count.unseen / (double)count.ids : 0;
}

Json *session_unseen_shares(const Session *session) {
    const Names *columns = &session->model->layout.columns;
    Json *shares = json_map();
    for (int c = 0; c < columns->count; c++) {
        json_set(shares, columns->items[c], json_number(share_of(session->unseen[c])));
    }
    return shares;
}

double *unseen_read_shares(const Layout *layout, const Json *shares) {
    double *read = NEW(double, layout->columns.count);
    for (int c = 0; c < layout->columns.count; c++) {
        AUTO_FREE char *name = text_as_utf8(layout->columns.items[c]);
        double share = json_get_number(shares, name);
        read[c] = share >= 0 && share <= 1 ? share : NAN;
    }
    return read;
}

void model_expect_unseen(Model *model, const Json *shares) {
    AUTO_FREE double *read = unseen_read_shares(&model->layout, shares);
    for (int c = 0; c < model->layout.columns.count; c++) {
        model->unseen[c].in_validation = read[c];
    }
}

// Far more is a fifth of the ids, beyond two deviations of a share among so few, and four times the
// odds.
static bool is_suspect(double share, double usual, int64_t samples) {
    return isnan(usual) ? share >= 0.95
                        : share - usual >= 0.2 + 1 / sqrt((double)samples) &&
                              share * (1 - usual) >= 4 * usual * (1 - share);
}

static void warn(const char *column, UnseenCount count, double usual) {
    char how_many[32] = "no id", before[48] = "";
    if (count.unseen < count.ids) {
        snprintf(how_many, sizeof how_many, "%.0f%% of the ids", floor(100 * share_of(count)));
    }
    if (!isnan(usual)) {
        snprintf(before, sizeof before, " (in validation %.0f%% were unknown)", 100 * usual);
    }
    log_warning("%s of the column '%s' %s to the model%s; check that its cells are written as in "
                "training",
                how_many, column, count.unseen < count.ids ? "are unknown" : "is known", before);
}

void session_warn_of_unseen(Session *session) {
    const Model *model = session->model;
    for (int c = 0; c < model->layout.columns.count; c++) {
        UnseenCount count = session->unseen[c];
        ExpectedUnseen *expected = &model->unseen[c];
        int64_t samples = MIN(count.cells, count.ids);
        if (samples < LEAST_CELLS) {
            continue;
        }
        session->unseen[c] = (UnseenCount){0};
        if (is_suspect(share_of(count), expected->in_validation, samples) &&
            !atomic_exchange(&expected->warned, true)) {
            warn(model->layout.columns.items[c], count, expected->in_validation);
        }
    }
}
