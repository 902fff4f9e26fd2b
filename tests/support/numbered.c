#include "tests/support/numbered.h"

#include "runtime/base/memory.h"
#include "tests/support/check.h"

static int bag_length(int64_t number, int bag) {
    return (int)((number + bag) % 97 == 0 ? 300 : (number + bag) % 4);
}

static void read_rows(Source *source, int64_t first, int64_t count, Rows *rows) {
    const Schema *schema = &source->schema;
    int bags = schema->bags.count;
    rows_restart(rows, schema, count);
    for (int64_t row = 0; row < count; row++, rows->count++) {
        int64_t number = first + row;
        rows->labels[row] = (float)(2 * number >= source->rows);
        rows->dense[row] = (float)(number % 1000);
        rows->sparse[2 * row] = (uint64_t)number;
        rows->sparse[2 * row + 1] = ~(uint64_t)number;
        for (int b = 0; b < bags; b++) {
            int32_t *offsets = rows->bag_offsets + row * bags + b;
            offsets[1] = offsets[0] + bag_length(number, b);
            rows_reserve(rows, schema, count, offsets[1]);
            for (int32_t i = offsets[0]; i < offsets[1]; i++) {
                rows->bag_ids[i] = (uint64_t)(number + i - offsets[0]);
            }
        }
    }
}

Dataset *numbered_open(int64_t rows, int bags) {
    Scope *scope = scope_open();
    Source *source = NEW(Source, 1);
    *source = (Source){.scope = scope,
                       .name = text_copy("numbered"),
                       .schema = {.label_count = 1},
                       .rows = rows,
                       .bag_ids = rows * bags,
                       .read = read_rows};
    schema_number_columns(&source->schema.dense, "I", 1);
    schema_number_columns(&source->schema.sparse, "C", 2);
    schema_number_columns(&source->schema.bags, "B", bags);
    schema_set_id_format(&source->schema, ID_AUTO);
    scope_close(scope);
    return dataset_from_sources(&source, 1, &source->schema, false);
}

int64_t numbered_check(const Rows *from, int64_t row, int64_t rows, int bags) {
    int64_t number = (int64_t)from->sparse[2 * row];
    CHECK(number >= 0 && number < rows && from->sparse[2 * row + 1] == ~(uint64_t)number);
    CHECK(from->labels[row] == (float)(2 * number >= rows));
    CHECK(from->dense[row] == (float)(number % 1000));
    for (int b = 0; b < bags; b++) {
        const int32_t *offsets = from->bag_offsets + row * bags + b;
        CHECK(offsets[1] - offsets[0] == bag_length(number, b));
        for (int32_t i = offsets[0]; i < offsets[1]; i++) {
            CHECK(from->bag_ids[i] == (uint64_t)(number + i - offsets[0]));
        }
    }
    return number;
}
