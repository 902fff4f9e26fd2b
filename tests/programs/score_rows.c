// score_rows DEVICE FILE...: prints the metrics of each file of records, as a line of JSON. The
// ranks share the rows in batches, as they do in an evaluation.
#include "app/cli/process/job.h"
#include "app/metrics/metrics.h"
#include "runtime/base/files.h"
#include "runtime/base/memory.h"

#include <stdio.h>
#include <stdlib.h>

enum { BATCH = 10007 };

// The file is this, then the groups, labels, weights and scores.
typedef struct Header {
    int64_t count, classes, top_k, with_extras;
} Header;

static void score_file(Platform *platform, const char *path) {
    Header *header = (Header *)file_read(path, 1UL << 32, &(size_t){0});
    uint64_t *groups = (uint64_t *)(header + 1);
    float *labels = (float *)(groups + header->count), *weights = labels + header->count;
    size_t score_bytes = header->classes == 2 ? sizeof(float) : sizeof(ClassScore);
    Scorer *scorer = scorer_create(platform, (int)header->classes, (int)header->top_k);
    for (int64_t batch = 0; batch < header->count; batch += BATCH) {
        int64_t size = MIN(BATCH, header->count - batch);
        int64_t first = batch + share_begin(size, platform->comm->rank, platform->comm->size);
        Rows rows = {.count = batch +
                              share_begin(size, platform->comm->rank + 1, platform->comm->size) -
                              first,
                     .label = labels + first,
                     .weight = header->with_extras ? weights + first : NULL,
                     .group = header->with_extras ? groups + first : NULL};
        scorer_add(scorer, &rows, (char *)(weights + header->count) + (size_t)first * score_bytes);
    }
    Metrics metrics = scorer_finish(scorer);
    Text text = {0};
    metrics_add_json(&text, &metrics, true);
    if (platform->comm->rank == platform->comm->size - 1) {
        printf("{%s, \"constant\": %d}\n", text.chars, metrics.constant);
    }
    text_free(&text);
    metrics_free(&metrics);
    memory_free(header);
}

int main(int argc, char **argv) {
    const Comm *comm = job_join();
    Platform *platform = platform_open(comm, &(PlatformSpec){.device = argv[1]});
    for (int i = 2; i < argc; i++) {
        score_file(platform, argv[i]);
    }
    platform_close(platform);
    job_leave();
    return 0;
}
