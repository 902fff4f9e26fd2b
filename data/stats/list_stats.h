// What a column's cells hold if they are taken as lists, by one of the usual separators.
#pragma once

#include "data/spec/spec.h"
#include "data/stats/distinct.h"

// A separator may stand within the items of an earlier one. Printed lists go with the first.
typedef enum ListMark {
    MARK_BAR,
    MARK_CARET,
    MARK_SEMICOLON,
    MARK_COMMA,
    MARK_SPACE,
    MARK_COUNT
} ListMark;

extern const char *const list_marks[MARK_COUNT];

typedef struct ListStats {
    Distinct distinct; // of the items of all cells
    // The rest is of the cells that are printed lists, or have the separator.
    int64_t cells;
    int64_t shortest, longest; // of those that have items
    int64_t faults, id_faults; // cells that cannot be split, and items that cannot be ids
    int64_t items;
    int64_t numbers, fractions;
    int64_t codes; // items with a digit and no blank, as ids have
    int64_t prose; // items that only a sentence has, such as "the"
    double least, most;
} ListStats;

// Takes a trimmed cell that is not missing into the statistics of each separator. These begin at a
// separator's first use, from `whole`, the distinct cells before this one.
void list_stats_add(ListStats lists[MARK_COUNT], const Distinct *whole, Cell cell,
                    const ImportSpec *spec);

// A value's id as training would make it. Returns whether there is one; if not, *id is its hash.
bool stats_id_of(Cell cell, const ImportSpec *spec, uint64_t *id);

// A number, but not 12e34, which is more likely hex.
bool stats_number_of(Cell cell, const ImportSpec *spec, double *value);
