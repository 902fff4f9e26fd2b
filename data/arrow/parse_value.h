// Reads one Arrow value, as the parser would its text. Each returns NULL or what is wrong with it.
#pragma once

#include "data/arrow/values.h"
#include "data/table/parser.h"

// Into the row that follows those of `parsed`.
const char *arrow_parse_value(TableParser *parser, const ColumnUse *use, ArrowValue value,
                              ParsedPiece *parsed);

const char *arrow_parse_id(const TableParser *parser, const ColumnUse *use, ArrowValue value,
                           uint64_t *id);
const char *arrow_parse_dense(const TableParser *parser, ArrowValue value, float *dense);

static inline bool is_hex_without_letters(const TableParser *parser, const ColumnUse *use) {
    return parser->criteo_ids == CRITEO_IDS_MISTYPED && use->format == ID_HEX;
}
