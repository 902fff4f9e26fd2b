// Any bytes are refused as bad input, or give rows; and the same rows without the quick paths. The
// input's length picks the spec.
#include "data/table/load.h"
#include "data/text/text_table.h"
#include "runtime/base/fail.h"
#include "runtime/base/files.h"
#include "runtime/base/memory.h"
#include "runtime/base/random.h"
#include "tests/fuzz/target.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct TextCase {
    const char *path;
    ImportSpec spec;
    TableParser parser;
    uint64_t hash;
} TextCase;

static void take(void *context, const Rows *rows, const PackedRows *packed) {
    (void)packed;
    TextCase *given = context;
    AUTO_FREE uint32_t *checksums = NEW(uint32_t, rows->count);
    rows_checksums(rows, &given->parser.roles.schema, checksums);
    for (int64_t row = 0; row < rows->count; row++) {
        given->hash = hash_pair(given->hash, checksums[row]);
    }
}

static void load(void *context) {
    TextCase *given = context;
    Table *table = text_table_open(given->path, &given->spec);
    parser_open(&given->parser, table, &given->spec);
    RowSink sink = sink_of(take, given);
    table_load(table, &given->parser, &sink, 1, &(ImportReport){0});
}

// A hash of the rows, or of the refusal.
static uint64_t outcome(const char *path, ImportSpec spec) {
    TextCase given = {.path = path, .spec = spec};
    Failure failure;
    Scope *scope = scope_open();
    scope_close(scope);
    if (!scope_run(scope, load, &given, &failure)) {
        if (failure.status != EXIT_INPUT) {
            abort();
        }
        given.hash = random_seed_for(0, failure.message);
    }
    scope_free(scope);
    return given.hash;
}

static ImportSpec choose_spec(size_t choice) {
    static char *words[] = {"x", "user", "item", "tags", "y", "x", "user", "item", "tags"};
    static char *positive[] = {"yes"};
    static const Names dense = {.items = words, .count = 1},
                       sparse = {.items = words + 1, .count = 2},
                       bags = {.items = words + 3, .count = 1};
    ImportSpec spec = {.max_bad_rows = choice & 1 ? 1000 : 0, .id_rules = choice & 128 ? 1 : 0};
    if (choice & 2) {
        spec.labels[0] = (LabelSpec){.name = choice & 64 ? "y" : NULL, .column = "y"};
        spec.label_count = (choice & 64) != 0;
        spec.dense = &dense;
        spec.sparse = &sparse;
        spec.bags = &bags;
        spec.hex_columns = (Names){.items = words + 2, .count = (choice & 4) != 0};
        spec.labels[0].positive = (Names){.items = positive, .count = (choice & 8) != 0};
        spec.columns = (Names){.items = words + 4, .count = choice & 16 ? 5 : 0};
        spec.weight = choice & 32 ? "x" : NULL;
        spec.group = choice & 32 ? "user" : NULL;
        spec.row_id = (Names){.items = words + 1, .count = choice & 32 ? 2 : 0};
    }
    return spec;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    int descriptor = memfd_create("input", 0);
    AUTO_FREE char *path = text_format("/proc/self/fd/%d", descriptor);
    file_write_at(descriptor, path, bytes, count, 0);
    // Both Criteo's layout and named columns are tried.
    for (size_t named = 0; named <= 2; named += 2) {
        ImportSpec quick = choose_spec((count & ~(size_t)2) | named), general = quick;
        general.missing = (Names){.items = (char *[]){"NA"}, .count = 1}; // it is missing anyway
        if (outcome(path, quick) != outcome(path, general)) {
            abort();
        }
    }
    close(descriptor);
    return 0;
}
