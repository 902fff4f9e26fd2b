// Where a run stands among its epochs and intervals.
#include "app/run/run.h"

int64_t run_samples_at(const Run *run, int64_t step) {
    return step / run->epoch_steps * dataset_rows(run->splits.train) +
           step % run->epoch_steps * run->config->train.batch_size;
}

int64_t run_samples(const Run *run) {
    return run_samples_at(run, run->progress.step);
}

int64_t run_next_due(const Run *run, int64_t interval, int64_t step) {
    int64_t period = interval == EVERY_EPOCH ? run->epoch_steps : interval;
    return period > 0 ? (step / period + 1) * period : INT64_MAX;
}

bool run_is_due(const Run *run, int64_t interval) {
    int64_t step = run->progress.step;
    return step > 0 && run_next_due(run, interval, step - 1) == step;
}
