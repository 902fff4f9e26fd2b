// What data holds, column by column, from one pass in bounded memory.
#pragma once

#include "data/import/input.h"
#include "data/rows/classes.h"
#include "data/stats/list_stats.h"

enum { STATS_VALUES = 64, STATS_VALUE_BYTES = 200, STATS_WORDS = 3 };

// What the cells of a column without a role look like. Each number counts cells.
typedef struct TextStats {
    int64_t longest;        // but this, which is bytes
    int64_t may_be_classes; // missing ones that a label of text takes for a class, such as None
    int64_t blanks, booleans, times, epoch_times, id_faults;
    int64_t decimals[DECIMAL_COMMA + 1]; // numbers with a mark, by the decimal mark that they prove
    int64_t grouped_by_commas, grouped_by_points; // such as 1,234
    Names words; // the first that are no numbers; one more than STATS_WORDS if there are others
    uint64_t value_hashes[STATS_VALUES];
    uint64_t
        pattern; // of which of those each row has; it is equal in columns that mirror each other
    bool many_values; // more than the column's `values` hold
    bool is_typed_list;
    int float_bits; // as in ColumnType
    int64_t printed_lists;
    ListStats lists[MARK_COUNT];
} TextStats;

typedef struct ColumnStats {
    char *name;
    Role role;                // ROLE_NONE in a table whose columns nobody has named
    int64_t missing, present; // rows
    int64_t items;            // the values in those; more than one a row in a bag
    Distinct distinct;
    int64_t numbers; // of the items; these give the next five
    int64_t fractions, negatives;
    double least, most, sum;
    uint64_t least_id, most_id; // of a column of ids
    // Of a label, and of a column without a role: the first different texts, and how often each
    // came.
    Names values;
    int64_t value_counts[STATS_VALUES];
    TextStats text;
} ColumnStats;

typedef struct DataStats {
    int64_t rows;
    ColumnStats *columns;
    int column_count;
    bool unknown;          // no column has a role
    bool has_header;       // of such a table, as are the next two
    const char *separator; // NULL where its columns have types
    int64_t bad_rows;
    Schema schema; // of any other
    ClassMerge class_merges[MOST_LABELS];
    Names notes;
} DataStats;

// Later files must have the first one's columns. The current scope owns the result.
DataStats stats_take(const Names *paths, const ImportSpec *spec, int threads);

// Whether no two rows share a value, so that a model can learn nothing from the column as ids.
bool stats_is_unique(const ColumnStats *column);

// The mean label, or NaN unless there is one, of at most two classes.
double stats_click_rate(const DataStats *stats);

// Shared by the files of this folder.
ColumnStats *stats_add_column(DataStats *stats, const char *name, Role role, int of_columns);
void stats_count_number(ColumnStats *column, double value);
void stats_count_cell(ColumnStats *column, Cell cell, const ImportSpec *spec);
void stats_unknown_table(DataStats *stats, Table *table, const ImportSpec *spec);
