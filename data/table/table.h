// Named columns that are read once, from the first row to the last: of text, or of Arrow's types.
#pragma once

#include "data/spec/roles.h"

enum { SAMPLE_ROWS = 1000, MOST_CELLS = 1 << 16 };

typedef struct Table Table;
typedef struct TableParser TableParser;
typedef struct ParsedPiece ParsedPiece;

// Gets a row's cells as trimmed text, with typed lists printed in brackets; or NULL for a row that
// is malformed.
typedef void (*VisitCells)(void *context, const Cell *cells, int64_t line);

typedef struct ColumnType {
    bool is_list, is_number;
    int float_bits; // the significand of its floats, also in lists; or 0
} ColumnType;

typedef struct TableKind {
    size_t piece_bytes; // of a run of rows, which starts zeroed
    // False when no piece is at hand. `share` is how much of the table has been read, or 0.
    bool (*next)(Table *table, void *piece, double *share);
    bool (*refill)(Table *table); // then, on the caller's thread: whether there are more; or NULL
    void (*check)(const TableParser *parser); // refuses uses that a column does not suit; or NULL
    void (*parse)(TableParser *parser, void *piece, ParsedPiece *parsed); // on any thread
    void (*visit)(Table *table, VisitCells visit, void *context);         // in place of all those
} TableKind;

// Each kind of table is a struct that begins with this one. It lasts as long as the scope in which
// it was opened.
struct Table {
    const TableKind *kind;
    char *name; // for messages
    Heading heading;
    bool has_header;
    const char *separator; // NULL where the columns have types
    ColumnType *types;     // of its own columns; or NULL
    Names partition;       // the cells of the last columns, which the folders' names give
    const Names *sample;   // the cells of the first rows, without those
    int sample_rows;
    int64_t first_line; // of the data, from 1; with types, rows are counted
};

// The columns that the file itself has.
static inline int table_own_columns(const Table *table) {
    return table->heading.names.count - table->partition.count;
}

static inline bool table_holds_numbers(const Table *table, int column) {
    return table->types && column < table_own_columns(table) && table->types[column].is_number;
}

// A cell of the sample. It is empty in a row of the wrong width.
Cell table_sample_cell(const Table *table, int row, int column);

// The items of the sample's first list in a column, or 0. It is printed, or has the separator.
int table_list_length(const Table *table, int column, const char *separator); // which may be NULL

// Sets the heading's lengths of lists, where the sample has printed ones.
void table_measure_lists(Table *table);

// Adds a column for each of the folders NAME=VALUE that `path` lies in, as Hive and Spark write.
void table_add_partition(Table *table, const char *path);

// "FILE:LINE", or with types "FILE: row N". To be freed.
char *table_locate(const Table *table, int64_t line);
