// A source whose rows are put together from columns of arrays.
#pragma once

#include "data/arrays/array.h"
#include "data/arrays/watch.h"
#include "data/rows/source.h"

// Neighbouring columns of an array, and what they are to a row.
typedef struct ArrayField {
    Role role;
    int index; // of the first among the schema's columns of that role
    int array, column, count;
    Type type; // the array's, or another of the same size
    // For a bag or a row id of varying length: the array of N + 1 offsets into `array`. Else -1,
    // and a bag is the `count` columns.
    int offsets;
} ArrayField;

typedef struct ArraySource {
    Source base;
    Array *arrays;
    ArrayField *fields; // bags in the schema's order
    Watch *files[3];
    int array_count, field_count, file_count;
    int checksums; // the array of the rows' checksums, or -1
} ArraySource;

// The first of these enters the new source's scope. Add its files, arrays and fields, fill in its
// schema, and call the last, which checks the shapes and leaves the scope.
ArraySource *array_source_new(const char *name);
int array_source_watch(ArraySource *source, int descriptor, const char *name); // returns it
int array_source_add(ArraySource *source, Array array);                        // returns its index
ArrayField *array_source_field(ArraySource *source, Role role, int index,
                               int array); // of all columns
Source *array_source_finish(ArraySource *source);
