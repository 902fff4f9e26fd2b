// Each line of an input is read as a time, a list, an id and a `generated:` name. A time's usual
// spelling is the same time.
#include "data/generated/generator.h"
#include "data/rows/lists.h"
#include "data/rows/times.h"
#include "tests/fuzz/target.h"

static void read_time(Cell cell) {
    TimeValue time, again;
    char buffer[TIME_TEXT_BYTES];
    if (time_parse(cell, &time)) {
        Cell usual = time_print(time, buffer);
        REQUIRE(!time_parse(usual, &again) ||
                (again.is_span == time.is_span && again.seconds == time.seconds &&
                 again.nanoseconds == time.nanoseconds));
    }
}

static void read_list(Cell cell, const char *separator) {
    Text scratch = {0};
    ListItems list = list_open(cell, separator, &scratch);
    size_t items = 0;
    for (Cell item; list_next(&list, &item);) {
        REQUIRE(items++ <= cell.length);
        read_time(item);
    }
}

static void read_ids(const char *text) {
    for (int rules = 0; rules < 2; rules++) {
        uint64_t id;
        import_text_id(&(ImportSpec){.id_rules = rules}, ID_AUTO, text, &id);
        import_text_id(&(ImportSpec){.id_rules = rules}, ID_HEX, text, &id);
    }
}

static void read_last_generated_row(void *name) {
    Source *source = generator_open(name);
    Rows rows = {0};
    source->read(source, source->rows - 1, 1, &rows);
    REQUIRE(rows.count == 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    for (Cell rest = {.at = (const char *)bytes, .length = count}; rest.length > 0;) {
        AUTO_SCOPE;
        Cell line = cell_trim(target_split(&rest, "\n"));
        line.at = memory_copy(line.at, line.length); // so that ASan sees a read past its end
        char *text = text_format("%.*s", (int)line.length, line.at);
        read_time(line);
        read_list(line, "|");
        read_list(line, " ");
        read_list(line, "::");
        read_ids(text);
        if (generator_is_named(text)) {
            target_accepts(read_last_generated_row, text);
        }
    }
    return 0;
}
