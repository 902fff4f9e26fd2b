// Turns pieces of a table into rows. Several threads may parse pieces at once.
#pragma once

#include "data/text/labels.h"
#include "data/text/table.h"

enum { MOST_LISTED_ROWS = 100 };

// Uses that follow one another in the table and in a row, and are read alike.
typedef struct UseSpan {
    const ColumnUse *first;
    int count;
} UseSpan;

typedef struct TableParser {
    const TextTable *table;
    const ImportSpec *spec;
    Roles roles;
    LabelParser *labels; // for each of the schema's
    Decimal decimal;
    const char *bag_separator;
    UseSpan *runs;
    int run_count;
} TableParser;

// Settles the columns' uses, and what the table's first lines say of its numbers and labels. The
// parser lasts as long as the current scope.
void parser_open(TableParser *parser, const TextTable *table, const ImportSpec *spec);

// {0} is ready for use. Lines count from 1 within the piece.
typedef struct ParsedPiece {
    Rows rows;
    int64_t lines, bad_rows;
    LabelsSeen labels[MOST_LABELS];
    // The first bad rows, and the one that passed the limit, where parsing stopped.
    int64_t bad_lines[MOST_LISTED_ROWS + 1];
    Names faults;
    Record record;
    Text row_id; // room to convert one
} ParsedPiece;

void parser_parse(TableParser *parser, const Text *piece, ParsedPiece *parsed);
