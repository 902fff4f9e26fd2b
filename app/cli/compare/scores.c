// Each model scores in batches of its own size, as in `eval`, so a row's two scores may come from
// different ranks. They meet on the rank whose share of all rows has the row.
#include "app/cli/compare/scores.h"

#include "app/load/meaning.h"
#include "app/metrics/ops/kernels.h"
#include "app/model/scoring.h"
#include "app/model/unseen.h"
#include "runtime/base/host_memory.h"
#include "runtime/base/log.h"

typedef struct RowRun {
    int64_t first, end;
} RowRun;

typedef struct Collector {
    const Comparison *comparison;
    int side;
    PairedRows *pairs;
    RowRun batch;
    int64_t *sent, *received; // of the batch's rows, by rank
} Collector;

typedef struct KeyedRow {
    uint32_t key;
    uint8_t class_index;
} KeyedRow;

static RowRun share_of(RowRun rows, int rank, int ranks) {
    return (RowRun){.first = rows.first + share_begin(rows.end - rows.first, rank, ranks),
                    .end = rows.first + share_begin(rows.end - rows.first, rank + 1, ranks)};
}

static RowRun overlap(RowRun a, RowRun b) {
    int64_t first = MIN(MAX(a.first, b.first), b.end);
    return (RowRun){.first = first, .end = MAX(first, MIN(a.end, b.end))};
}

static int64_t length_of(RowRun rows) {
    return rows.end - rows.first;
}

static RowRun kept_by(const Comparison *comparison, int rank) {
    return share_of((RowRun){.end = comparison->rows}, rank, comparison->comm->size);
}

static void begin_batch(Collector *collector, int rows) {
    const Comparison *comparison = collector->comparison;
    int own = comparison->comm->rank, ranks = comparison->comm->size;
    RowRun batch = collector->batch =
        (RowRun){.first = collector->batch.end, .end = collector->batch.end + rows};
    for (int rank = 0; rank < ranks; rank++) {
        collector->sent[rank] =
            length_of(overlap(share_of(batch, own, ranks), kept_by(comparison, rank)));
        collector->received[rank] =
            length_of(overlap(share_of(batch, rank, ranks), kept_by(comparison, own)));
    }
}

static void send_to_keepers(const Collector *collector, const void *scored, void *kept,
                            size_t row_bytes) {
    comm_all_to_all_v(collector->comparison->comm, scored, collector->sent, kept,
                      collector->received, row_bytes);
}

// This rank's part of the batch, to be freed.
static KeyedRow *key_rows(const Collector *collector, int task, const Rows *rows,
                          const Scores *scores) {
    const Comm *comm = collector->comparison->comm;
    const Contender *model = &collector->comparison->models[collector->side];
    const float *log_odds = scores_at(scores, model->config->tasks, task, 0);
    KeyedRow *keyed = NEW(KeyedRow, rows->count);
    for (int64_t i = 0; i < rows->count; i++) {
        float label = rows->labels[i * model->config->task_count + task];
        if (isnan(log_odds[i]) && !isnan(label)) {
            int64_t row = share_of(collector->batch, comm->rank, comm->size).first + i;
            scores_fail_at(dataset_locate(model->data, row));
        }
        keyed[i].key = score_key(log_odds[i]);
        keyed[i].class_index = isnan(label) ? PAIRED_NO_LABEL : label_is_positive(label);
    }
    return keyed;
}

static void refuse_classes(const Comparison *comparison, const TaskPair *pair, int64_t row,
                           uint8_t first, uint8_t second) {
    static const char *const classes[] = {"is of class 0", "is of class 1", "has no label"};
    const Contender *a = &comparison->models[0], *b = &comparison->models[1];
    fail(EXIT_INPUT, "%s %s for %s, but %s for %s%s%s; a comparison needs one label",
         dataset_locate(a->data, row), classes[first], a->path, classes[second], b->path,
         pair->name ? " in the task " : "", pair->name ? pair->name : "");
}

static bool collect(void *context, const Batch *batch, const Scores *scores) {
    Collector *collector = context;
    const Comparison *comparison = collector->comparison;
    int side = collector->side;
    begin_batch(collector, batch->global_rows);
    RowRun own = kept_by(comparison, comparison->comm->rank), run = overlap(collector->batch, own);
    AUTO_FREE KeyedRow *came = NEW(KeyedRow, length_of(run));
    for (int p = 0; p < comparison->pair_count; p++) {
        const TaskPair *pair = &comparison->pairs[p];
        PairedRows *kept = &collector->pairs[p];
        AUTO_FREE KeyedRow *scored = key_rows(collector, pair->tasks[side], &batch->rows, scores);
        send_to_keepers(collector, scored, came, sizeof(KeyedRow));
        for (int64_t i = 0, at = run.first - own.first; i < length_of(run); i++, at++) {
            if (side == 1 && kept->classes[at] != came[i].class_index) {
                refuse_classes(comparison, pair, run.first + i, kept->classes[at],
                               came[i].class_index);
            }
            kept->classes[at] = came[i].class_index;
            kept->keys[side][at] = came[i].key;
        }
    }
    if (comparison->grouping == &comparison->models[side]) {
        send_to_keepers(collector, batch->rows.group,
                        collector->pairs->groups + (run.first - own.first), sizeof(uint64_t));
    }
    return true;
}

static PairedRows *make_room(const Comparison *comparison) {
    int64_t count = length_of(kept_by(comparison, comparison->comm->rank));
    size_t bytes = (size_t)count * (comparison->pair_count * (2 * sizeof(uint32_t) + 1) +
                                    (comparison->grouping ? sizeof(uint64_t) : 0));
    if (bytes > memory_available()) {
        fail(EXIT_ERROR,
             "out of host memory: the scores of %lld rows take %s; use more hosts, or a part of "
             "the data",
             (long long)count, text_bytes((double)bytes).chars);
    }
    uint64_t *groups = comparison->grouping ? NEW(uint64_t, count) : NULL;
    PairedRows *pairs = NEW(PairedRows, comparison->pair_count);
    for (int p = 0; p < comparison->pair_count; p++) {
        pairs[p] = (PairedRows){.keys = {NEW(uint32_t, count), NEW(uint32_t, count)},
                                .classes = NEW(uint8_t, count),
                                .groups = groups,
                                .count = count};
    }
    return pairs;
}

PairedRows *comparison_score(const Comparison *comparison) {
    const Comm *comm = comparison->comm;
    PairedRows *pairs = make_room(comparison);
    for (int side = 0; side < 2; side++) {
        AUTO_SCOPE;
        const Contender *contender = &comparison->models[side];
        log_info("scoring with %s", contender->path);
        LoadedModel loaded = model_load_with_manifest(comm, contender->path, comparison->overrides);
        Model *model = loaded.model;
        if (meaning_difference(contender->manifest, loaded.manifest)) {
            fail(EXIT_INPUT, "%s: the model was replaced while it was compared", contender->path);
        }
        Session *session = session_open(model);
        Collector collector = {.comparison = comparison,
                               .side = side,
                               .pairs = pairs,
                               .sent = NEW(int64_t, comm->size),
                               .received = NEW(int64_t, comm->size)};
        session_score_all(session, contender->data, true, collect, &collector);
        session_warn_of_unseen(session);
        session_close(session);
        model_close(model);
    }
    return pairs;
}
