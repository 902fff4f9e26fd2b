// Any bytes are refused as bad input, or give rows; and the same rows without the quick paths. They
// are read as Criteo's layout, as named columns, and as items with their times. The input's length
// picks the rest of the spec.
#include "data/table/load.h"
#include "data/text/text_table.h"
#include "runtime/base/files.h"
#include "runtime/base/random.h"
#include "tests/fuzz/target.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct TextCase {
    const char *path;
    ImportSpec spec;
    TableParser parser;
    RowsHash sum;
} TextCase;

static void take(void *sum, const Rows *rows, UNUSED const PackedRows *packed) {
    target_hash_rows(sum, rows);
}

static void load(void *context) {
    TextCase *given = context;
    Table *table = text_table_open(given->path, &given->spec);
    parser_open(&given->parser, table, &given->spec);
    given->sum.schema = &given->parser.roles.schema;
    RowSink sink = sink_of(take, &given->sum);
    table_load(table, &given->parser, &sink, 1, &(ImportReport){0});
}

// A hash of the rows, or of the refusal.
static uint64_t outcome(const char *path, ImportSpec spec) {
    AUTO_SCOPE;
    TextCase given = {.path = path, .spec = spec};
    Failure failure;
    if (scope_try(load, &given, &failure)) {
        return given.sum.hash;
    }
    if (failure.status != EXIT_INPUT) {
        fail_with(&failure);
    }
    return random_seed_for(0, failure.message);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    int descriptor = memfd_create("input", 0);
    AUTO_FREE char *path = text_format("/proc/self/fd/%d", descriptor);
    file_write_at(descriptor, path, bytes, count, 0);
    ImportSpec named = target_spec(count);
    ImportSpec criteo = {.max_bad_rows = named.max_bad_rows, .id_rules = named.id_rules};
    ImportSpec timed = criteo;
    timed.bags = &(Names){.items = (char *[]){"tags", "times"}, .count = 2};
    timed.dense = timed.sparse = &(Names){0};
    timed.times = "times";
    timed.label_use = LABEL_IGNORED;
    ImportSpec specs[] = {criteo, named, timed};
    for (int i = 0; i < COUNT_OF(specs); i++) {
        ImportSpec general = specs[i];
        general.missing = (Names){.items = (char *[]){"NA"}, .count = 1}; // it is missing anyway
        REQUIRE(outcome(path, specs[i]) == outcome(path, general));
    }
    close(descriptor);
    return 0;
}
