// Turns a label's cell into a class. Several threads may read labels at once.
#pragma once

#include "data/spec/spec.h"
#include "runtime/base/name_map.h"

#include <pthread.h>

typedef enum LabelFormat {
    LABELS_AS_NUMBERS,  // also -1 for 0, and true and false
    LABELS_BY_POSITIVE, // one text is class 1, and any other is class 0
    LABELS_AS_NAMES,    // each text is a class
} LabelFormat;

// Start one with its first five fields, and `lock` initialised.
typedef struct LabelParser {
    LabelFormat kind;
    LabelRule rule;
    const char *positive;
    Decimal decimal;
    Scope *scope; // which owns the last two
    pthread_rwlock_t lock;
    NameMap numbers; // of the texts that were met, numbered as they came
    Names names;     // by those numbers
} LabelParser;

// What a thread has met: the text that it looked up last, and the line of the first label of each
// kind, counted from 1.
typedef struct LabelsSeen {
    const char *last;
    float last_class;
    int64_t zero, one, minus_one;
} LabelsSeen;

// Returns NULL, or what is wrong with the trimmed cell.
const char *labels_read(LabelParser *labels, LabelsSeen *seen, int64_t line, Cell cell,
                        float *label);

// Gives the report its `classes` and `renumber`.
void labels_finish(const LabelParser *labels, ImportReport *report);
