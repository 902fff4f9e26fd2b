#include "data/stats/distinct.h"

#include "runtime/base/memory.h"
#include "runtime/base/random.h"

static void keep(Distinct *distinct, uint64_t hash) {
    if (hash == 0 || hash > UINT64_MAX >> distinct->level) {
        return;
    }
    uint64_t mask = (uint64_t)distinct->slot_count - 1, slot = hash & mask;
    while (distinct->slots[slot] != 0 && distinct->slots[slot] != hash) {
        slot = (slot + 1) & mask;
    }
    distinct->kept += distinct->slots[slot] == 0;
    distinct->slots[slot] = hash;
}

static void make_room(Distinct *distinct) {
    AUTO_FREE uint64_t *old = distinct->slots;
    int64_t count = distinct->slot_count;
    distinct->level += count == distinct->most_slots;
    distinct->slot_count = MIN(MAX(2 * count, 16), distinct->most_slots);
    distinct->slots = NEW(uint64_t, distinct->slot_count);
    distinct->kept = 0;
    for (int64_t i = 0; old && i < count; i++) {
        keep(distinct, old[i]);
    }
}

void distinct_add(Distinct *distinct, uint64_t value) {
    while (2 * distinct->kept > distinct->slot_count || !distinct->slots) {
        make_room(distinct);
    }
    uint64_t hash = hash_pair(0, value);
    distinct->has_zero |= hash == 0;
    keep(distinct, hash);
}

Distinct distinct_copy(const Distinct *distinct) {
    Distinct copy = *distinct;
    size_t bytes = (size_t)copy.slot_count * sizeof *copy.slots;
    copy.slots = copy.slots ? memory_copy(copy.slots, bytes) : NULL;
    return copy;
}

int64_t distinct_count(const Distinct *distinct) {
    return (distinct->kept << distinct->level) + distinct->has_zero;
}
