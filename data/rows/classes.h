// Labels are class numbers, and a file may give the numbers names of its own. This finds a file's
// classes among those of a model, or of other files.
#pragma once

#include "data/rows/schema.h"
#include "runtime/base/name_map.h"

// The name of class 0 where it stands for several labels.
#define CLASS_OF_THE_REST "other"

// Whether a class's name is a number, true or false, and then which.
bool class_name_number(const char *name, double *number);

// Whether two names are one label: they may differ in letter case, or in how they write a number.
bool class_names_match(const char *a, const char *b);

// Whether one of `values` matches `name`; whether each of `some` is so matched; and both ways.
bool classes_include(const Names *values, const char *name);
bool classes_include_all(const Names *values, const Names *some);
bool classes_are_same_set(const Names *a, const Names *b);

// The name of a class that several labels make up: "4 or 5". To be freed.
char *class_name_of(const Names *values);

bool classes_have_numbers(const Names *classes);

// Joins the classes of files, which are in sorted order afterwards if each file's are. {0} begins.
typedef struct ClassMerge {
    NameMap known;
    bool unsorted;
} ClassMerge;

// Adds to `classes` the names of the file's that it lacks.
void classes_merge(ClassMerge *merge, Names *classes, const Label *file);
void classes_finish_merge(ClassMerge *merge, Names *classes);

typedef struct ClassPair {
    float label, wanted;
} ClassPair;

// {0} leaves labels as they are.
typedef struct ClassMap {
    ClassPair *pairs; // in the order of their labels
    int count;
    const char *name; // the file's; not owned
} ClassMap;

// Named classes are found by name. Bare numbers are found by value if any wanted name is a number.
// A class that is not wanted is bad input. `numbers` begins empty, and serves all calls with one
// `wanted`.
ClassMap class_map_make(const Names *wanted, NameMap *numbers, const Label *file, const char *name);
float class_map_apply(const ClassMap *map, float label);
