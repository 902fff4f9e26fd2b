// One file, or generated data: rows that can be read at any position, in the file's own columns.
#pragma once

#include "data/rows/id_texts.h"
#include "data/rows/rows.h"

// The text of a file's ids, which is read only where it is wanted.
typedef struct StoredTexts {
    void (*add_to)(const struct StoredTexts *stored, IdTexts *texts);
} StoredTexts;

typedef struct Source Source;

// Each kind of source is a struct that begins with this one.
struct Source {
    Scope *scope; // its own, in which it was built; source_close frees it
    char *name;   // for messages
    Schema schema;
    int64_t rows, bag_ids;
    bool has_id_rules;           // the ids were made from text, by the schema's formats
    bool signed_labels;          // a label of -1 may stand for class 0
    bool sequential;             // compressed, and so slow to read out of order
    uint64_t content;            // a hash of all rows, where one is known without reading them
    uint64_t skipped;            // a hash of the lines that its conversion left out as bad, or 0
    const StoredTexts *id_texts; // or NULL
    // Both may be called by several threads at once. The first replaces the content of `rows`.
    void (*read)(Source *source, int64_t first, int64_t count, Rows *rows);
    void (*read_labels)(Source *source, int64_t first, int64_t count, float *labels); // or NULL
};

// Through `read` where the source has no quicker way.
void source_read_labels(Source *source, int64_t first, int64_t count, float *labels);

void source_close(Source *source);
