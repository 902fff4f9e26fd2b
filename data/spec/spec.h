// How to read files that do not describe themselves. {0} leaves everything to detection.
#pragma once

#include "data/rows/id_texts.h"

typedef enum Choice { CHOICE_AUTO, CHOICE_NO, CHOICE_YES } Choice;

typedef enum Format {
    FORMAT_TEXT,
    FORMAT_HDF5,
    FORMAT_ARROW, // Parquet and the other files that Apache Arrow reads
    FORMAT_FRAME,
    FORMAT_NPY,
    FORMAT_NPZ,
    FORMAT_BINARY,
    FORMAT_GENERATED,
} Format;

typedef enum Quotes { QUOTES_AUTO, QUOTES_DOUBLE, QUOTES_NONE } Quotes;

typedef enum Binary { BINARY_UNNAMED, BINARY_CRITEO, BINARY_NVIDIA, BINARY_HUGECTR } Binary;

// What to do about the label, and about the weight and group that go with it.
typedef enum LabelUse {
    LABEL_IF_MEANT,   // a file may lack it, unless a column without a role suggests a misspelling
    LABEL_REQUIRED,   // for training
    LABEL_IF_PRESENT, // for evaluation, whose caller checks
    LABEL_IGNORED,    // for predictions
} LabelUse;

// A label that is wanted.
typedef struct LabelSpec {
    const char *name;   // as in Label
    const char *column; // NULL: the usual one
    Names positive;     // the values of class 1; with none, labels are read as they are
    LabelRule rule;
    bool named; // its values are the names of classes, even those that look like numbers
} LabelSpec;

// A table in the caller's memory, which the path FRAME_PREFIX NAME stands for. It is read once, on
// the calling thread, and its owner releases it.
#define FRAME_PREFIX "frame:"
typedef struct Frame {
    const char *name;
    struct ArrowArrayStream *stream;
} Frame;

// It owns nothing. Text that was not given is NULL.
typedef struct ImportSpec {
    Binary format;
    const char *separator;
    Quotes quotes;
    const char *bag_separator;         // itself, or a word for it
    Names bag_columns, bag_separators; // those that have their own
    Decimal decimal;
    Choice header, dense_transformed;
    Names columns;     // names for a file without a header
    Names missing;     // further texts that mean a missing value
    Names not_missing; // texts, or a missing value's usual id, that are real values
    const char *weight, *group;
    Names row_id;
    const char *by; // the column that an evaluation is sliced by, whose text becomes the row id
    // With `label_count` above 0, so many labels have names and columns, and a row may lack any of
    // them. Else there is one label.
    LabelSpec labels[MOST_LABELS];
    int label_count;
    LabelUse label_use;
    const Names *dense, *sparse, *bags;
    bool has_id_format;
    IdFormat id_format;
    Names hex_columns, auto_columns;
    bool keeps_id_texts;  // of the bags
    const char *times;    // the second of two bags, with the times of the first's items; or NULL
    int id_rules;         // 0 for the latest
    const Schema *model;  // its columns and id formats replace those above
    int64_t max_bad_rows; // in each file
    bool allow_empty;     // a file may have no rows
    const char *scratch;  // a directory for temporary files
    const Frame *frames;  // ended by {0}; or NULL
} ImportSpec;

// What a message says that such a column must not hold.
#define SLICED_LISTS_FAULT \
    "lists, but a row can be in only one slice; slice by a column of single values"

static inline int import_wanted_labels(const ImportSpec *spec) {
    return spec->label_count ? spec->label_count : 1;
}

// The model's names for the classes of a label, or NULL without a model.
static inline const Names *import_model_classes(const ImportSpec *spec, int label) {
    return spec->model ? &spec->model->labels[label].classes : NULL;
}

// A hash of everything in the spec that decides which rows a file becomes.
uint64_t import_spec_key(const ImportSpec *spec);

// Records in the schema of a text file the spec's rules for its cells.
void import_record_cell_rules(const ImportSpec *spec, Schema *schema);

// The separator that a word such as `tab` names, or else the text itself.
const char *import_separator(const char *text);
const char *import_bag_separator(const ImportSpec *spec, const char *column);

// The version of the id rules: the model's, or the one that was asked for.
int import_id_rules(const ImportSpec *spec);

bool import_is_missing(const ImportSpec *spec, Cell cell);
uint64_t import_missing_id(const ImportSpec *spec, IdFormat format);

// The id of a cell as it stands in a file. Returns NULL, or what is wrong with it.
const char *import_text_id(const ImportSpec *spec, IdFormat format, const char *text, uint64_t *id);

// Whether a label is any number: an amount, or one that no task has given a rule yet.
bool import_keeps_numbers(const LabelSpec *label);

// Whether a label of -1 is class 0.
bool import_takes_signed_labels(const LabelSpec *label);

// What messages call an input.
const char *import_display_name(const char *path);

// What reading an input has found.
typedef struct ImportReport {
    int64_t rows, bad_rows;
    uint64_t skipped;  // as in Source
    bool respelled;    // as in Schema
    Names notes;       // warnings, and the first of the bad rows
    IdTexts *id_texts; // or NULL, where none are kept
    Label labels[MOST_LABELS];
    // Labels that are names are numbered as they come, and sorted at the end. This then gives the
    // class of each such number. Else it is NULL.
    float *renumber[MOST_LABELS];
} ImportReport;

__attribute__((format(printf, 2, 3))) void import_note(ImportReport *report, const char *format,
                                                       ...);

// The format of a column's ids: the model's, the one given for it or for all, or `otherwise`.
IdFormat import_id_format(const ImportSpec *spec, const char *column, IdFormat otherwise);

bool import_holds_times(const ImportSpec *spec, const char *column);
