// What data holds, column by column, from one pass in bounded memory.
#pragma once

#include "data/import/input.h"
#include "data/rows/classes.h"
#include "data/stats/distinct.h"

enum { STATS_VALUES = 64 };

typedef struct ColumnStats {
    char *name;
    Role role;                // ROLE_NONE in a table whose columns nobody has named
    int64_t missing, present; // rows
    int64_t items;            // the values in those; more than one a row in a bag
    Distinct distinct;
    int64_t numbers; // of the items; these give the next three
    double least, most, sum;
    uint64_t least_id, most_id; // of a column of ids
    // Of a label, and of a column without a role: the first different texts, and how often each
    // came.
    Names values;
    int64_t value_counts[STATS_VALUES];
    // Of a column without a role:
    int64_t fractions, times, lists;
    char list_separator; // 0 where the file's type makes them lists
} ColumnStats;

typedef struct DataStats {
    int64_t rows;
    ColumnStats *columns;
    int column_count;
    bool unknown;    // no column has a role
    bool has_header; // of such a table
    Schema schema;   // of any other
    ClassMerge class_merges[MOST_LABELS];
    Names notes;
} DataStats;

// Later files must have the first one's columns. The current scope owns the result.
DataStats stats_take(const Names *paths, const ImportSpec *spec, int threads);

// Whether no two rows share a value, so that a model can learn nothing from the column as ids.
bool stats_is_unique(const ColumnStats *column);

// The mean label, or NaN unless there is one, of at most two classes.
double stats_click_rate(const DataStats *stats);

// Shared by column_stats.c and unknown.c.
ColumnStats *stats_add_column(DataStats *stats, const char *name, Role role, int of_columns);
void stats_count_number(ColumnStats *column, double value);
void stats_count_text(ColumnStats *column, Cell text, int64_t count);
void stats_unknown_table(DataStats *stats, Table *table, const ImportSpec *spec);
