// One input of any format, read once from its start to its end.
#pragma once

#include "data/table/load.h"

typedef struct Input {
    Dataset *dataset; // for the formats that can be read at any position; else the next two
    Table *table;
    TableParser parser;
    bool unknown; // a table whose columns have no roles, and so no parser
} Input;

// An input has a scope of its own. Only with `may_be_unknown` can it be `unknown`.
Input *input_open(const char *path, const ImportSpec *spec, bool may_be_unknown);
void input_close(Input *input);
const Schema *input_schema(const Input *input);

// Hands all rows to the sink. The report lasts as long as the input.
ImportReport input_load(Input *input, const RowSink *sink, int threads);

// Writes an input as a data file, with a stamp that holds `origin`, which may be NULL.
void input_convert(const char *path, const char *output, const ImportSpec *spec, const char *origin,
                   int threads);
