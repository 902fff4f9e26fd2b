#include "tests/fuzz/target.h"

#include "data/import/input.h"
#include "runtime/base/files.h"
#include "runtime/base/random.h"
#include "tests/support/check.h"

#include <stdlib.h>

static const char *scratch_directory(void) {
    Scope *outer = scope_enter(NULL); // its name must outlast the input
    const char *directory = check_directory();
    scope_enter(outer);
    return directory;
}

bool target_accepts(void (*body)(void *), void *context) {
    Failure failure;
    bool accepted = scope_try(body, context, &failure);
    if (!accepted && failure.status != EXIT_INPUT && failure.status != EXIT_DIVERGED) {
        fail_with(&failure);
    }
    return accepted;
}

Cell target_split(Cell *rest, const char *mark) {
    const char *found = memmem(rest->at, rest->length, mark, strlen(mark));
    Cell first = {.at = rest->at, .length = found ? (size_t)(found - rest->at) : rest->length};
    size_t taken = first.length + (found ? strlen(mark) : 0);
    *rest = (Cell){.at = rest->at + taken, .length = rest->length - taken};
    return first;
}

char *target_write(const char *name, Cell content) {
    char *path = text_format("%s/%s", scratch_directory(), name);
    file_make_directory(file_directory_of(path));
    file_remove(path); // emptying it would wait for the disk
    int descriptor = file_create(path);
    file_write_at(descriptor, path, content.at, content.length, 0);
    file_close(descriptor);
    return path;
}

ImportSpec target_spec(size_t choice) {
    static char *words[] = {"y", "x", "user", "item", "tags"}, *positive[] = {"yes"};
    static const Names dense = {.items = words + 1, .count = 1},
                       sparse = {.items = words + 2, .count = 2},
                       bags = {.items = words + 4, .count = 1};
    return (ImportSpec){
        .labels = {{.name = choice & 64 ? "y" : NULL,
                    .column = "y",
                    .positive = {.items = positive, .count = (choice & 8) != 0}}},
        .label_count = (choice & 64) != 0,
        .dense = &dense,
        .sparse = &sparse,
        .bags = &bags,
        .max_bad_rows = choice & 1 ? 1000 : 0,
        .keeps_id_texts = choice & 2,
        .hex_columns = {.items = words + 3, .count = (choice & 4) != 0},
        .columns = {.items = words, .count = choice & 16 ? 5 : 0},
        .weight = choice & 32 ? "x" : NULL,
        .group = choice & 32 ? "user" : NULL,
        .row_id = {.items = words + 2, .count = choice & 32 ? 2 : 0},
        .id_rules = choice & 128 ? 1 : 0,
        .scratch = scratch_directory(),
    };
}

void target_hash_rows(RowsHash *sum, const Rows *rows) {
    AUTO_FREE uint32_t *checksums = NEW(uint32_t, rows->count);
    rows_checksums(rows, sum->schema, checksums);
    for (int64_t row = 0; row < rows->count; row++) {
        sum->hash = hash_pair(sum->hash, checksums[row]);
    }
}

typedef struct LoadCase {
    const char *path;
    const ImportSpec *spec;
    RowsHash sum;
} LoadCase;

static void take(void *sum, const Rows *rows, UNUSED const PackedRows *packed) {
    target_hash_rows(sum, rows);
}

static void load(void *context) {
    AUTO_SCOPE;
    LoadCase *given = context;
    Input *input = input_open(given->path, given->spec, false);
    given->sum = (RowsHash){.schema = input_schema(input), .hash = 1};
    RowSink sink = sink_of(take, &given->sum);
    input_load(input, &sink, 1);
}

uint64_t target_load(const char *path, const ImportSpec *spec) {
    LoadCase given = {.path = path, .spec = spec};
    return target_accepts(load, &given) ? given.sum.hash : 0;
}
