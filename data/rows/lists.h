// The items of a list in a cell: with a separator between them, or printed in brackets as Python,
// NumPy, JSON, Spark, DuckDB and PostgreSQL do.
#pragma once

#include "data/rows/cells.h"

typedef struct ListItems {
    const char *at, *end;
    const char *separator;
    size_t gap; // its length; 0 where any blanks stand in its place
    bool printed;
    Text *scratch;
    const char *fault; // what ended the list early, or NULL
} ListItems;

bool list_is_printed(Cell cell);

// The cell is trimmed. `scratch` grows to hold one item at a time.
ListItems list_open(Cell cell, const char *separator, Text *scratch);
ListItems list_open_plain(Cell cell, const char *separator); // as if it were not printed

// The next item, trimmed and without its quotes, which lasts until the next call; false at the end.
bool list_next(ListItems *list, Cell *item);
