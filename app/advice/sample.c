#include "app/advice/sample.h"

#include "runtime/base/heartbeat.h"

enum { HELD_BYTES = 16 << 20 };

int64_t sample_size(const Dataset *data, int64_t count, double bytes) {
    return MAX((int64_t)fmin((double)count, bytes / dataset_row_bytes(data)), SAMPLE_PARTS);
}

void sample_read_part(Dataset *data, int64_t count, int part, Rows *rows) {
    int64_t first = share_begin(dataset_rows(data), part, SAMPLE_PARTS);
    int64_t end = share_begin(dataset_rows(data), part + 1, SAMPLE_PARTS);
    dataset_read(data, first, MIN(end - first, divide_up(count, SAMPLE_PARTS)), rows);
    heartbeat_tick();
}

Rows sample_take(Dataset *data, int64_t count) {
    AUTO(rows_free) Rows part = {0};
    Rows sample = {0};
    count = sample_size(data, count, HELD_BYTES);
    for (int p = 0; p < SAMPLE_PARTS; p++) {
        sample_read_part(data, count, p, &part);
        rows_append(&sample, &part, dataset_schema(data), 0, part.count);
    }
    return sample;
}
