// Finds the columns and classes of one schema in a file that has its own.
#pragma once

#include "data/rows/classes.h"
#include "data/rows/rows.h"

typedef struct Mapping {
    int *dense, *sparse, *bags; // for each wanted column, the file's
    ClassMap classes;
    int group;      // the file's sparse column that gives the groups, or -1
    bool identical; // the file's rows can be used as they are
} Mapping;

// It takes `classes` over. A column that cannot be found is bad input. `name` is the file's, for
// messages. With `check_rules`, so is a column whose ids were made by another format than the
// wanted one.
Mapping mapping_make(const Schema *wanted, const Schema *file, ClassMap classes, const char *name,
                     bool check_rules);
void mapping_free(Mapping *mapping);

// The sparse column of `file` that gives the wanted groups, or -1.
int mapping_group_column(const Schema *wanted, const Schema *file);

// Adds all rows of `from`, which are the file's, to the end of `to`.
void mapping_append(const Mapping *mapping, Rows *to, const Schema *wanted, const Rows *from,
                    const Schema *file);
