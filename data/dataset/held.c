#include "data/dataset/held.h"

typedef struct HeldSource {
    Source base;
    const Rows *rows;
} HeldSource;

static void read_rows(Source *source, int64_t first, int64_t count, Rows *rows) {
    rows_restart(rows, &source->schema, count);
    rows_append(rows, ((const HeldSource *)source)->rows, &source->schema, first, count);
}

Dataset *held_dataset(const Rows *rows, const Schema *schema, const char *name) {
    Scope *scope = scope_open();
    HeldSource *source = NEW(HeldSource, 1);
    *source = (HeldSource){.base = {.scope = scope,
                                    .name = text_copy(name),
                                    .schema = schema_inputs(schema),
                                    .rows = rows->count,
                                    .bag_ids = rows_bag_start(rows, schema, rows->count),
                                    .read = read_rows},
                           .rows = rows};
    scope_close(scope);
    return dataset_from_sources(&(Source *){&source->base}, 1, &source->base.schema, false);
}
