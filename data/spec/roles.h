// Decides what each column of a table is to a row, from the table's names and the user's.
// The current scope owns what these functions return.
#pragma once

#include "data/rows/source.h"
#include "data/spec/spec.h"

typedef struct Heading {
    Names names; // of each column; "" where it has none
    // In Criteo's layout, each column's usual name (label, id, I1..., C1...) or ""; else empty.
    Names criteo;
    int *list_lengths; // of the first list in each column, or 0; or NULL
} Heading;

// Recognises Criteo's layout by the names that its columns go by.
void heading_recognise(Heading *heading);

// Declares that Criteo's 39 features begin at column `first`. The others are -1 if absent.
void heading_set_criteo(Heading *heading, int id, int label, int first);

typedef struct ColumnUse {
    int column; // of the table
    Role role;
    int index;             // among the schema's columns of that role
    int length;            // of a list of dense values, whose first has that index; else 0
    const char *separator; // of that list, where it is not printed
    int label;             // of a label: its place among the spec's
    IdFormat format;       // of an id
    char thousands;        // the mark that groups the digits of this column's ids, or 0
} ColumnUse;

// A column may have several uses, or none. Bags come in the schema's order.
typedef struct Roles {
    Schema schema;
    ColumnUse *uses;
    int use_count;
} Roles;

// Whether the user, the model or Criteo's layout says which columns hold ids.
bool roles_are_known(const Heading *heading, const ImportSpec *spec);

// A column that cannot be found is bad input. `name` is the file's, for messages.
Roles roles_resolve(const Heading *heading, const ImportSpec *spec, const char *name);

// The list that was given, or else `usual` less the columns that the spec's lists have taken.
Names roles_choose_names(const Names *given, const Names *usual, const ImportSpec *spec);

// The names that a header must hold for `spec`.
Names roles_wanted_names(const ImportSpec *spec);

// Whether a sample of Criteo's counts is log-transformed: most are fractions, and none is large.
bool roles_looks_log_transformed(const float *values, int64_t count);
bool roles_source_looks_log_transformed(Source *source);
