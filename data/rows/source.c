#include "data/rows/source.h"

#include <string.h>

void source_read_labels(Source *source, int64_t first, int64_t count, float *labels) {
    if (source->read_labels) {
        source->read_labels(source, first, count, labels);
        return;
    }
    AUTO(rows_free) Rows rows = {0};
    source->read(source, first, count, &rows);
    memcpy(labels, rows.labels, (size_t)count * source->schema.label_count * sizeof(float));
}

void source_close(Source *source) {
    scope_free(source->scope);
}
