// Turns a label's cell into a class. Several threads may read labels at once.
#pragma once

#include "data/spec/spec.h"
#include "runtime/base/name_map.h"

#include <pthread.h>

typedef enum LabelFormat {
    LABELS_AS_NUMBERS,  // also true and false, and for classes -1 for 0
    LABELS_BY_POSITIVE, // some texts are class 1, and any other is class 0
    LABELS_AS_NAMES,    // each text is a class
    LABELS_AS_EITHER,   // the first rows had no label, so the rest decide: all numbers or all names
} LabelFormat;

typedef struct LabelParser {
    LabelFormat kind;
    LabelSpec spec;
    const Names *missing; // further texts that mean a row lacks the label, where it may
    const Names *not_missing;
    Decimal decimal;
    bool has_two_values, has_fractions; // in the first rows
    double largest;                     // likewise
    _Atomic bool *met;                  // each of the positive values
    _Atomic bool has_number;
    Scope *scope; // which owns the last two
    pthread_rwlock_t lock;
    NameMap numbers; // of the texts that were met, numbered as they came
    Names names;     // by those numbers
} LabelParser;

// Completes a parser that has its first five fields. It lasts as long as the current scope.
void labels_open(LabelParser *labels);

// What a thread has met: the text that it looked up last, and the line of the first label of each
// kind, counted from 1.
typedef struct LabelsSeen {
    const char *last;
    float last_class;
    int64_t zero, one, minus_one;
    char fault[768]; // room for one that names the label's keys
} LabelsSeen;

// Whether a cell that cannot be read as a label may yet stand for a class.
bool labels_may_be_class(const LabelParser *labels, Cell cell);

bool labels_cell_is_number(Cell cell, Decimal decimal); // or true or false

// Returns NULL, or what is wrong with the trimmed cell.
const char *labels_read(LabelParser *labels, LabelsSeen *seen, int64_t line, Cell cell,
                        float *label);

// After the last row of the file `name`: refuses labels that cannot be what was meant, and
// completes label `index` of the report.
void labels_finish(const LabelParser *labels, const LabelsSeen *seen, const char *name,
                   ImportReport *report, int index);
