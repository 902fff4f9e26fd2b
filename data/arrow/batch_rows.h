// Turns Arrow's batches into rows. A value means what its text would in a CSV file.
#pragma once

#include "data/arrow/parse_column.h"
#include "data/arrow/values.h"

enum { SLICE_ROWS = 2048 }; // the most that are parsed at a time

// Adds their types to the table's.
void batch_describe_columns(const ArrowColumns *columns, Table *table);

// Refuses the columns whose types do not suit their uses. `name` is the stream's.
void batch_check_uses(const TableParser *parser, const ArrowColumns *columns, const char *name);

// The table's columns that neither the batch nor the partition has are missing in every row.
void batch_parse(TableParser *parser, const ArrowColumns *columns, BatchSlice slice,
                 ParsedPiece *parsed);
