// How a value becomes an id. A model keeps the version of these rules that it was made with, so
// none may change: a new rule needs a new version. docs/data-formats.md states them.
#pragma once

#include "data/rows/cells.h"

typedef struct IdRule {
    IdFormat format;
    int version;
    bool decimal_comma;
    _Atomic bool *respelled; // is set by a value that version 1 may read otherwise; or NULL
} IdRule;

// These take a value that is not missing, and return NULL or what is wrong with it.
const char *id_of_text(const IdRule *rule, Cell cell, uint64_t *id); // trimmed
const char *id_of_float(const IdRule *rule, double value, int significand_bits, uint64_t *id);

// Of bytes that can be no text, as they hold a zero.
uint64_t id_of_bytes(Cell bytes);
