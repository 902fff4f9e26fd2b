// Parses a whole table on threads, and hands its rows on in order.
#pragma once

#include "data/table/parser.h"
#include "data/write/sink.h"

// Where labels are names, the sink gets provisional numbers, which the report can `renumber`.
void table_load(Table *table, TableParser *parser, const RowSink *sink, int threads,
                ImportReport *report);
