// Times the reader alone: read_speed DATA BATCH_SIZE BATCHES shuffle|ordered
#include "data/dataset/reader.h"
#include "runtime/base/clock.h"
#include "runtime/base/host_memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
    if (argc != 5) {
        fprintf(stderr, "usage: read_speed DATA BATCH_SIZE BATCHES shuffle|ordered\n");
        return 2;
    }
    double start = clock_seconds();
    Dataset *dataset = dataset_open(argv[1]);
    Transform transform = transform_fit(dataset, DENSE_LOG1P, false, 0);
    Reader *reader =
        reader_open(&(ReaderSpec){.dataset = dataset,
                                  .transform = &transform,
                                  .batch_size = (int)strtol(argv[2], NULL, 10),
                                  .ranks = 1,
                                  .shuffle = strcmp(argv[4], "shuffle") == 0,
                                  .labels.of[0] = {.range = LABELS_CLASS_NUMBER, .classes = 2},
                                  .held = 4});
    int64_t batches = strtol(argv[3], NULL, 10), rows = 0;
    double first = 0;
    reader_start(reader, 0, batches);
    for (int64_t b = 0; b < batches; b++) {
        rows += reader_next(reader)->global_rows;
        first = b == 0 ? clock_seconds() - start : first;
    }
    printf("{\"rows\": %lld, \"rows_per_s\": %.4g, \"first_batch_s\": %.3f, \"peak_mb\": %zu}\n",
           (long long)rows, (double)rows / (clock_seconds() - start), first, memory_peak() >> 20);
    reader_close(reader);
    dataset_close(dataset);
    return 0;
}
