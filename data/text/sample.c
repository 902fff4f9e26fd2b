#include "data/text/sample.h"

#include "data/rows/criteo.h"

TextSample text_sample_take(const char *text, size_t length, const Syntax *syntax) {
    Scope *scope = scope_open();
    TextSample sample = {.records = NEW(Names, SAMPLE_ROWS),
                         .starts = NEW(size_t, SAMPLE_ROWS + 1)};
    Record record = {0};
    for (const char *at = text; at < text + length && sample.count < SAMPLE_ROWS;) {
        sample.starts[sample.count] = (size_t)(at - text);
        at = record_split(&record, at, text + length, syntax);
        if (record_is_blank(&record)) {
            continue;
        }
        Names *cells = &sample.records[sample.count++];
        *cells = (Names){.items = NEW(char *, MIN(record.count, MOST_CELLS)),
                         .count = MIN(record.count, MOST_CELLS)};
        for (int c = 0; c < cells->count; c++) {
            cells->items[c] = cell_copy(cell_trim(record.cells[c]));
        }
        sample.starts[sample.count] = (size_t)(at - text);
    }
    scope_close(scope);
    return sample;
}

void text_sample_drop(const TextSample *sample) {
    scope_free(sample->records ? scope_of(sample->records) : NULL);
}

int text_sample_width(const TextSample *sample, int first, int *votes) {
    int width = 0, best = 0;
    *votes = 0;
    for (int r = first; r < MIN(sample->count, first + 100); r++) {
        int cells = sample->records[r].count, same = 0;
        for (int other = first; other < sample->count; other++) {
            same += sample->records[other].count == cells;
        }
        int score = 2 * same + (cells == CRITEO_FEATURES + 1);
        if (score > best || (score == best && cells > width)) {
            best = score;
            width = cells;
            *votes = same;
        }
    }
    return width;
}

int text_sample_find_names(const TextSample *sample, const Names *wanted, int *found) {
    int header = -1;
    *found = 0;
    for (int r = 0; r < MIN(sample->count, MOST_TITLE_LINES); r++) {
        int matches = 0;
        for (int i = 0; i < MIN(wanted->count, 64); i++) {
            matches += schema_find(&sample->records[r], wanted->items[i]) >= 0;
        }
        header = matches > *found ? r : header;
        *found = MAX(matches, *found);
    }
    return header;
}
