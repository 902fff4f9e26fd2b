// Turns a label's cell into a class. Several threads may read labels at once.
#pragma once

#include "data/spec/spec.h"
#include "data/text/records.h"
#include "runtime/base/name_map.h"

#include <pthread.h>

typedef enum LabelKind {
    LABELS_NUMBERS,  // also -1 for 0, and true and false
    LABELS_POSITIVE, // one text is class 1, and any other is class 0
    LABELS_NAMES,    // each text is a class
} LabelKind;

// Start one with its first four fields, and `lock` initialised.
typedef struct Labels {
    LabelKind kind;
    int classes; // as in ReaderSpec
    const char *positive;
    Decimal decimal;
    pthread_rwlock_t lock;
    NameMap numbers; // of the texts that were met, numbered as they came
    Names names;     // by those numbers
} Labels;

// What a thread has met: the text that it looked up last, and the line of the first label of each
// kind, counted from 1.
typedef struct LabelsSeen {
    const char *last;
    float last_class;
    int64_t zero, one, minus_one;
} LabelsSeen;

// Returns NULL, or what is wrong with the trimmed cell.
const char *labels_read(Labels *labels, LabelsSeen *seen, int64_t line, Cell cell, float *label);

// The classes' names, in their final order. *renumber gets the final class of each label that
// labels_read gave, to be freed, or NULL if that is the same.
Names labels_finish(const Labels *labels, float **renumber);
void labels_free(Labels *labels);
