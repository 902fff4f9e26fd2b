// A proposed config while it is written.
#pragma once

#include "app/config/config.h"
#include "app/proposal/guess.h"

typedef struct Draft {
    const DataStats *stats;
    const Config *given;
    const ImportSpec *spec;
    const ColumnGuess *columns;
    Text *text;
    Names *doubts;
    Names keys;   // of `data`, that have been written
    int features; // as the dot interaction counts them
} Draft;

static inline char *quoted(const char *string) {
    Text text = {0};
    document_add_string(&text, string);
    return text.chars;
}

static inline char *listed(const Names *names) {
    Text text = {0};
    document_add_names(&text, names);
    return text.chars;
}

static inline void add_line(Text *text, const char *key, const char *value, const char *comment) {
    text_add(text, "  %s: %s%s%s\n", key, value, comment ? " # " : "", comment ? comment : "");
}

// These write the section `data`. `label` is the only label's column, or NULL.
void draft_add_data(Draft *draft, const Names *paths, const ColumnStats *label,
                    const LabelGuess *guess);
void draft_add_sequence_data(Draft *draft, const Names *paths); // for HSTU
