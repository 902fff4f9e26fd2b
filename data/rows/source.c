#include "data/rows/source.h"
#include "runtime/base/memory.h"

#include <stdlib.h>
#include <string.h>

void source_read_labels(Source *source, int64_t first, int64_t count, float *labels) {
    if (source->read_labels) {
        source->read_labels(source, first, count, labels);
        return;
    }
    Rows rows = {0};
    source->read(source, first, count, &rows);
    memcpy(labels, rows.label, (size_t)count * sizeof(float));
    rows_free(&rows);
}

void source_close(Source *source) {
    if (source->release) {
        source->release(source);
    }
    schema_free(&source->schema);
    memory_free(source->name);
    memory_free(source);
}
