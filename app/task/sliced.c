#include "app/task/sliced.h"

#include "app/task/evaluator.h"

typedef struct KeptSlice {
    Rows rows;
    float *scores; // [rows.capacity][columns]
} KeptSlice;

struct SlicedScores {
    // Always the CPU's: a GPU would take longer to make a small slice's buffers.
    Platform platform;
    Evaluator evaluator; // which the slices use in turn
    const Task *tasks;
    Schema kept; // labels, one for each task, and weights and groups
    int columns;
    KeptSlice *slices;
};

SlicedScores *sliced_create(const Comm *comm, const Task *tasks, const Schema *data, int slices) {
    const Backend *cpu = backend_find("cpu");
    SlicedScores *sliced = NEW(SlicedScores, 1);
    *sliced = (SlicedScores){.platform = {.backend = cpu,
                                          .device = device_open(cpu->device, 0),
                                          .comm = memory_copy(comm, sizeof *comm)},
                             .tasks = tasks,
                             .kept = {.label_count = data->label_count,
                                      .has_weight = data->has_weight,
                                      .has_group = data->has_group},
                             .columns = tasks_score_columns(tasks, data->label_count),
                             .slices = NEW(KeptSlice, slices)};
    sliced->evaluator = evaluator_create(&sliced->platform, tasks, data->label_count);
    return sliced;
}

void sliced_add(SlicedScores *sliced, const Rows *rows, const Scores *scores,
                const uint16_t *slice_of) {
    const Task *tasks = sliced->tasks;
    for (int64_t row = 0; row < rows->count; row++) {
        KeptSlice *slice = &sliced->slices[slice_of[row]];
        int64_t room = slice->rows.capacity;
        rows_append(&slice->rows, rows, &sliced->kept, row, 1);
        if (slice->rows.capacity > room) {
            slice->scores = memory_resize(
                slice->scores, (size_t)(slice->rows.capacity * sliced->columns), sizeof(float));
        }
        float *kept = slice->scores + (slice->rows.count - 1) * sliced->columns;
        for (int t = 0; t < sliced->kept.label_count; t++) {
            memcpy(kept + tasks_score_columns(tasks, t), scores_at(scores, tasks, t, row),
                   (size_t)task_score_columns(&tasks[t]) * sizeof(float));
        }
    }
}

static Scores task_by_task(const SlicedScores *sliced, const KeptSlice *slice) {
    const Task *tasks = sliced->tasks;
    Scores scores = {.rows = slice->rows.count,
                     .columns = sliced->columns,
                     .values = NEW(float, (slice->rows.count * sliced->columns))};
    for (int64_t row = 0; row < scores.rows; row++) {
        for (int t = 0; t < sliced->kept.label_count; t++) {
            memcpy(scores_at(&scores, tasks, t, row),
                   slice->scores + row * sliced->columns + tasks_score_columns(tasks, t),
                   (size_t)task_score_columns(&tasks[t]) * sizeof(float));
        }
    }
    return scores;
}

Json *sliced_metrics(SlicedScores *sliced, int slice) {
    Scope *outer = scope_enter(scope_of(sliced));
    Scores scores = task_by_task(sliced, &sliced->slices[slice]);
    evaluator_add(&sliced->evaluator, &sliced->slices[slice].rows, &scores);
    memory_free(scores.values);
    Json *all = evaluator_finish(&sliced->evaluator);
    evaluator_restart(&sliced->evaluator);
    scope_enter(outer);
    Json *metrics = metrics_without_curves(all);
    json_free(all);
    return metrics;
}
