// Counts distinct values in bounded memory: exactly while they fit, and from then on by keeping
// only those whose hash begins with enough zeros (Wegman's adaptive sampling).
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Start one as {most_slots}, a power of two. It is exact up to half that many values, and beyond
// that its standard error is at most 2 / sqrt(most_slots) of the count.
typedef struct Distinct {
    int64_t most_slots, slot_count, kept;
    uint64_t *slots; // hashes; 0 is free
    bool has_zero;
    int level; // the zeros that a kept hash begins with
} Distinct;

void distinct_add(Distinct *distinct, uint64_t value);
Distinct distinct_copy(const Distinct *distinct);
int64_t distinct_count(const Distinct *distinct);

static inline bool distinct_is_exact(const Distinct *distinct) {
    return distinct->level == 0;
}
