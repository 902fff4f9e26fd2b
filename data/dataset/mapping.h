// Finds the columns and classes of one schema in a file that has its own.
#pragma once

#include "data/rows/classes.h"
#include "data/rows/rows.h"

typedef struct Mapping {
    int *dense, *sparse, *bags; // for each wanted column, the file's
    ClassMap *classes;          // for each label
    int group;                  // the file's sparse column that gives the groups, or -1
    bool identical;             // the file's rows can be used as they are
} Mapping;

// A column that cannot be found is bad input; with `check_rules`, so is one whose ids were made by
// another format. `name` is the file's, for messages. The current scope owns the result.
Mapping mapping_make(const Schema *wanted, const Schema *file, const char *name, bool check_rules);

// Makes a mapping turn the file's classes of a label into the wanted ones. `numbers` is as for
// class_map_make.
void mapping_match_classes(Mapping *mapping, int label, const Names *wanted, NameMap *numbers,
                           const Label *file, const char *name);

// The sparse column of `file` that gives the wanted groups, or -1.
int mapping_group_column(const Schema *wanted, const Schema *file);

// Adds all rows of `from`, which are the file's, to the end of `to`.
void mapping_append(const Mapping *mapping, Rows *to, const Schema *wanted, const Rows *from,
                    const Schema *file);
