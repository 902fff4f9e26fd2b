// score_rows DEVICE FILE...: prints the metrics of each file of records, as a line of JSON. The
// ranks share the rows in batches, as they do in an evaluation.
#include "app/cli/process/job.h"
#include "app/task/task.h"
#include "runtime/base/files.h"
#include "runtime/base/memory.h"

enum { BATCH = 10007 };

// With 0 classes the task is a regression. The file is this, then the groups, labels, weights and
// scores.
typedef struct Header {
    int64_t count, classes, top_k, with_extras;
} Header;

static void score_file(Platform *platform, const char *path) {
    Header *header = (Header *)file_read(path, 1UL << 32, &(size_t){0});
    uint64_t *groups = (uint64_t *)(header + 1);
    float *labels = (float *)(groups + header->count), *weights = labels + header->count;
    Task task = {.loss = header->classes ? LOSS_SOFTMAX : LOSS_MSE,
                 .classes = (int)header->classes,
                 .top_k = (int)header->top_k};
    int columns = task_score_columns(&task);
    MetricAccumulator *accumulator = accumulator_create(platform, &task);
    for (int64_t batch = 0; batch < header->count; batch += BATCH) {
        int64_t size = MIN(BATCH, header->count - batch);
        int64_t first = batch + share_begin(size, platform->comm->rank, platform->comm->size);
        Rows rows = {.count = batch +
                              share_begin(size, platform->comm->rank + 1, platform->comm->size) -
                              first,
                     .labels = labels + first,
                     .weight = header->with_extras ? weights + first : NULL,
                     .group = header->with_extras ? groups + first : NULL};
        accumulator_add(accumulator, &rows, 1,
                        &(Scores){.rows = rows.count,
                                  .columns = columns,
                                  .values = weights + header->count + first * columns});
    }
    Metrics metrics = accumulator_finish(accumulator);
    if (platform->comm->rank == platform->comm->size - 1) {
        json_print(json_set(metrics_json(&metrics), "constant", json_integer(metrics.constant)));
    }
}

int main(int argc, char **argv) {
    const Comm *comm = job_join();
    Scope *scope = scope_open();
    Platform *platform = platform_open(comm, &(PlatformSpec){.device = argv[1]});
    for (int i = 2; i < argc; i++) {
        score_file(platform, argv[i]);
    }
    scope_end(&scope);
    job_leave();
    return 0;
}
