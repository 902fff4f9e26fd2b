// Turns a table's cells into the values of rows. Several threads may parse pieces at once.
#pragma once

#include "data/rows/ids.h"
#include "data/table/criteo_layout.h"
#include "data/table/labels.h"

enum { MOST_LISTED_ROWS = 100 };

// Uses that follow one another in the table and in a row, and are read alike.
typedef struct UseSpan {
    const ColumnUse *first;
    int count;
} UseSpan;

typedef struct BagParser {
    const char *separator;
    bool keeps_texts, holds_times;
    _Atomic bool filled, split; // a cell has held an id; and one a list
    _Atomic char other;         // a likelier separator that a cell has held, or 0
} BagParser;

struct TableParser {
    const Table *table;
    const ImportSpec *spec;
    Roles roles;
    LabelParser *labels; // for each of the schema's
    BagParser *bags;     // likewise
    Decimal decimal;
    CriteoIds criteo_ids;
    IdRule rules[2]; // by IdFormat
    uint64_t missing_ids[2];
    _Atomic bool respelled;
    UseSpan *spans;
    int span_count;
};

// Settles the columns' uses, and what the table's first rows say of its numbers and labels. The
// parser lasts as long as the current scope.
void parser_open(TableParser *parser, const Table *table, const ImportSpec *spec);

// Whether the plain numbers and the empty cells of a use mean what quick.h makes of them.
static inline bool parser_may_be_quick(const TableParser *parser, const ColumnUse *use) {
    return parser->spec->missing.count == 0 &&
           (use->role == ROLE_SPARSE
                ? parser->missing_ids[use->format] == id_format_missing(use->format) &&
                      parser->rules[use->format].format == use->format
                : use->role == ROLE_DENSE && !use->length);
}

// After the last row: notes the bags that were never split.
void parser_finish(const TableParser *parser, ImportReport *report);

// {0} is ready for parser_restart. Lines count from 1 within the piece.
struct ParsedPiece {
    Rows rows;
    IdTexts id_texts;
    int64_t lines, bad_rows;
    uint64_t skipped; // the sum of the bad rows' line_mark
    LabelsSeen labels[MOST_LABELS];
    // The first bad rows, and the one that passed the limit, where parsing stopped.
    int64_t bad_lines[MOST_LISTED_ROWS + 1];
    Names faults;
    bool class_is_bad;    // to skip the first of them might lose a class
    const char *fatal;    // what is wrong with the first line, so that no row can be read; or NULL
    int64_t swallowed;    // the first line whose quotes take in lines that look like rows, or 0
    Text missing_items;   // where there are times: a '1' at each such place of this row's list
    Text row_id, scratch; // room to convert cells
    int *left;            // room for a list of the uses
};

// A line's term in a hash of lines. That of line a + b is the product of those of a and b.
uint64_t line_mark(int64_t line);

void parser_restart(const TableParser *parser, ParsedPiece *parsed, int64_t rows);

// Ends the row, which was the next `lines`. A fault, which this frees, makes it a bad one. Returns
// whether to go on.
bool parser_end_row(const TableParser *parser, ParsedPiece *parsed, char *fault, int lines);

// These read a trimmed cell, and return NULL or what is wrong with it. The first puts it in the row
// that follows those of `parsed`.
const char *parser_read_cell(TableParser *parser, const ColumnUse *use, Cell cell,
                             ParsedPiece *parsed);
const char *parser_read_dense(const TableParser *parser, Cell cell, float *value);
const char *parser_read_id(const TableParser *parser, const ColumnUse *use, Cell cell,
                           uint64_t *id);

// Empties the bag of that row, with room for `most` ids, and returns where its end is kept.
int32_t *parser_begin_bag(const TableParser *parser, const ColumnUse *use, Rows *rows,
                          int64_t most);

// Whether the entry at `place` of that bag's list is left out, as missing ones are. A missing item
// takes its time with it, and the time of any other must be there.
bool parser_skips_entry(const TableParser *parser, const ColumnUse *use, int64_t place,
                        bool missing, ParsedPiece *parsed);

// These give an item's time in whole seconds, and return NULL or what is wrong with it.
const char *parser_read_time(const TableParser *parser, Cell cell, uint64_t *seconds);
const char *parser_take_seconds(double time, uint64_t *seconds);

// What is wrong with a list of `count` dense values, which an empty one leaves missing; or NULL.
const char *parser_end_dense_list(const ColumnUse *use, float *values, int64_t count);

// "column N (NAME): 'CELL' FAULT", to be freed.
char *parser_describe(const TableParser *parser, int column, Cell cell, const char *fault);
