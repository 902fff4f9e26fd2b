#include "data/dataset/shuffled.h"

#include "data/dataset/mapping.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/parallel.h"

#include <omp.h>

enum { BLOCK_ROWS = 4096 };

typedef struct ShuffledSource {
    Source base;
    Dataset *data;
    const int32_t *donors;
    Schema column;  // of the blocks: only what is shuffled
    Mapping places; // where that lies in a row of the data
    Rows *blocks;
} ShuffledSource;

// The data's name for each dense value: its own, or that of its list.
static Names dense_origins(const Names *dense, const Names *apart) {
    Names origins = {0};
    while (origins.count < dense->count) {
        AUTO_FREE char *list = NULL;
        int first = origins.count;
        int length =
            schema_find(apart, dense->items[first]) < 0 ? schema_dense_run(dense, first, &list) : 0;
        for (int i = 0; i < MAX(length, 1); i++) {
            names_add(&origins, list ? list : dense->items[first]);
        }
    }
    return origins;
}

Names shuffled_columns(const Schema *schema, const Names *apart) {
    AUTO(names_free) Names all = dense_origins(&schema->dense, apart);
    names_add_all(&all, &schema->sparse);
    names_add_all(&all, &schema->bags);
    Names columns = {0};
    for (int i = 0; i < all.count; i++) {
        if (names_find(&columns, all.items[i]) < 0) {
            names_add(&columns, all.items[i]);
        }
    }
    return columns;
}

// Returns each place that `column` has among `names`, and adds it to `found` as often.
static int *find_places(const Names *names, const char *column, Names *found) {
    int *places = NEW(int, names->count);
    for (int i = 0; i < names->count; i++) {
        if (text_equals(names->items[i], column)) {
            places[found->count] = i;
            names_add(found, column);
        }
    }
    return places;
}

static void hold_block(void *context, int64_t block) {
    ShuffledSource *source = context;
    int64_t first = block * BLOCK_ROWS;
    AUTO(rows_free) Rows rows = {0};
    dataset_read(source->data, first, MIN(source->base.rows - first, BLOCK_ROWS), &rows);
    mapping_append(&source->places, &source->blocks[block], &source->column, &rows,
                   dataset_schema(source->data));
    heartbeat_tick();
}

// Puts the values of the column's single cells in their places.
static void replace_values(const ShuffledSource *source, Rows *rows, const Rows *cells) {
    const Schema *all = &source->base.schema;
    int dense = source->column.dense.count, sparse = source->column.sparse.count;
    for (int64_t row = 0; row < rows->count; row++) {
        for (int c = 0; c < dense; c++) {
            rows->dense[row * all->dense.count + source->places.dense[c]] =
                cells->dense[row * dense + c];
        }
        for (int c = 0; c < sparse; c++) {
            rows->sparse[row * all->sparse.count + source->places.sparse[c]] =
                cells->sparse[row * sparse + c];
        }
    }
}

static void replace_bags(const ShuffledSource *source, Rows *rows, const Rows *cells) {
    const Schema *all = &source->base.schema;
    int64_t bags = rows->count * all->bags.count, ids = rows->bag_offsets[bags];
    AUTO_FREE int32_t *offsets =
        memory_copy(rows->bag_offsets, (size_t)(bags + 1) * sizeof *offsets);
    AUTO_FREE uint64_t *own = memory_copy(rows->bag_ids, (size_t)ids * sizeof *own);
    rows_reserve(rows, all, rows->count,
                 ids + rows_bag_start(cells, &source->column, cells->count));
    for (int64_t bag = 0, taken = 0; bag < bags; bag++) {
        bool replaced =
            bag % all->bags.count == source->places.bags[taken % source->column.bags.count];
        const int32_t *span = replaced ? &cells->bag_offsets[taken++] : &offsets[bag];
        memcpy(rows->bag_ids + rows->bag_offsets[bag], (replaced ? cells->bag_ids : own) + span[0],
               (size_t)(span[1] - span[0]) * sizeof *own);
        rows->bag_offsets[bag + 1] = rows->bag_offsets[bag] + (span[1] - span[0]);
    }
}

static void read_rows(Source *base, int64_t first, int64_t count, Rows *rows) {
    const ShuffledSource *source = (const ShuffledSource *)base;
    dataset_read(source->data, first, count, rows);
    AUTO(rows_free) Rows cells = {0};
    rows_restart(&cells, &source->column, count);
    for (int64_t row = first; row < first + count; row++) {
        int32_t donor = source->donors[row];
        rows_append(&cells, &source->blocks[donor / BLOCK_ROWS], &source->column,
                    donor % BLOCK_ROWS, 1);
    }
    replace_values(source, rows, &cells);
    if (source->column.bags.count) {
        replace_bags(source, rows, &cells);
    }
}

Dataset *shuffled_dataset(Dataset *data, const char *column, const Names *apart,
                          const int32_t *donors) {
    const Schema *schema = dataset_schema(data);
    int64_t rows = dataset_rows(data), blocks = divide_up(rows, BLOCK_ROWS);
    double bag_bytes = dataset_row_bytes(data) - (double)rows_fixed_bytes(schema);
    Scope *scope = scope_open();
    ShuffledSource *source = NEW(ShuffledSource, 1);
    *source =
        (ShuffledSource){.base = {.scope = scope,
                                  .name = text_format("the data with '%s' shuffled", column),
                                  .schema = *schema,
                                  .rows = rows,
                                  .bag_ids = (int64_t)(bag_bytes / sizeof(uint64_t) * (double)rows),
                                  .read = read_rows},
                         .data = data,
                         .donors = donors,
                         .blocks = NEW(Rows, blocks)};
    source->base.schema.group_name = NULL; // or the groups would come from the shuffled ids
    Names dense = dense_origins(&schema->dense, apart);
    source->places =
        (Mapping){.dense = find_places(&dense, column, &source->column.dense),
                  .sparse = find_places(&schema->sparse, column, &source->column.sparse),
                  .bags = find_places(&schema->bags, column, &source->column.bags)};
    parallel_for(blocks, omp_get_max_threads(), hold_block, source);
    scope_close(scope);
    return dataset_from_sources(&(Source *){&source->base}, 1, &source->base.schema, false);
}
