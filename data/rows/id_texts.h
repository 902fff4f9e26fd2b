// The text that ids were made of, so that a model can name its items as the data wrote them.
#pragma once

#include "data/rows/cells.h"
#include "runtime/base/units.h"

// {0} is empty, and stays in the scope in which it gets its first text.
typedef struct IdTexts {
    int64_t count;
    uint64_t *ids;    // [count], in the order in which they came
    Text text;        // of each id, in UTF-8 and followed by a zero
    size_t *starts;   // [count], in `text`
    int64_t *slots;   // a hash table of 1 + an id's place, or 0
    int64_t capacity; // of ids; the table is twice as large
} IdTexts;

IdTexts *id_texts_create(void); // empty, and stays in the current scope

// How an id without a text is written: as a signed decimal number, or in hex.
ShortString id_plain_text(IdFormat format, uint64_t id);

// Keeps the cell that gave an id, unless that has a text already or the cell is its plain text.
void id_texts_note(IdTexts *texts, IdFormat format, uint64_t id, Cell cell);

// Adds the texts of ids that have none, from arrays like those of an IdTexts. False if `text` does
// not hold `count` of them.
bool id_texts_add_arrays(IdTexts *texts, const uint64_t *ids, int64_t count, Cell text);
void id_texts_add_all(IdTexts *texts, const IdTexts *more);
void id_texts_reserve(IdTexts *texts, const IdTexts *more); // so that adding those cannot fail

// Passes over ids that have no text, and cannot fail.
void id_texts_remove(IdTexts *texts, const uint64_t *ids, int64_t count);

const char *id_texts_find(const IdTexts *texts, uint64_t id); // or NULL
void id_texts_clear(IdTexts *texts);
