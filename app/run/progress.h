// What a run has to remember besides its model. It travels in each checkpoint's manifest.
#pragma once

#include "app/checkpoint/manifest.h"
#include "app/metrics/metrics.h"

enum { SPLIT_TRAIN, SPLIT_VALID, SPLIT_TEST, SPLIT_COUNT };
extern const char *const split_names[SPLIT_COUNT];

// A model's result on the validation data.
typedef struct Evaluation {
    int64_t step; // -1: there is none
    double score; // by train.select_by, and higher is better; NaN where it is undefined
    double auc;
    Json *metrics;
} Evaluation;

// Over all the commands that have worked on the run.
typedef struct Seconds {
    double total, training, evaluating, saving, waiting;
} Seconds;

typedef struct Progress {
    int64_t step;
    uint64_t fingerprints[SPLIT_COUNT];
    Json *scored_rows; // of the validation and the test data, by name; NULL from release 0.1.0
    Evaluation last, best;
    bool evaluation_due; // this step was saved before its evaluation, and has no line yet
    // Only the evaluations that train.eval_every schedules move these, so that the one at the end
    // of a run does not make its continuation differ from a longer run.
    double record, rate_scale;
    int64_t since_record, since_fall;
    double loss_sum, loss_rows, lr;    // since the last scheduled line of metrics.jsonl
    double task_loss_sums[MOST_TASKS]; // the same for each named task
    int task_count;
    int64_t rows_made, rows_evicted;
    int64_t journal_bytes;
    Seconds seconds;
} Progress;

Progress progress_start(void);
Progress progress_read(const Manifest *manifest);
char *progress_format(const Progress *progress); // as ManifestFacts takes it; to be freed

// Parts of summary.json.
void progress_add_data(const Progress *progress, Json *json);
void progress_add_seconds(const Progress *progress, Json *json);
Json *evaluation_json(int64_t step, Json *metrics);

// Takes over the current model's validation metrics: the best model, the plateau and the patience.
void progress_judge(Progress *progress, const Config *config, Json *metrics, bool scheduled);

// The key by which the run has ended early, "patience" or "target_auc", or NULL.
const char *progress_early_end(const Progress *progress, const Config *config);
