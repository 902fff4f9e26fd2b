#include "app/metrics/ops/sort.h"

#include "runtime/base/memory.h"
#include "runtime/base/numeric.h"

#include <omp.h>

enum { DIGITS = 256, ITEMS_PER_PART = 1 << 15 };

// One pass, by one byte. Each part of the items has its own place to write for each digit.
typedef struct SortPass {
    unsigned char *from, *to;
    int64_t count;
    size_t size, byte;
    int parts;
    int64_t (*places)[DIGITS];
} SortPass;

// Returns false if all items have the same digit, so that none has to move.
static bool find_places(const SortPass *pass) {
#pragma omp parallel for if (pass->parts > 1)
    for (int part = 0; part < pass->parts; part++) {
        int64_t counts[DIGITS] = {0}, end = share_begin(pass->count, part + 1, pass->parts);
        for (int64_t i = share_begin(pass->count, part, pass->parts); i < end; i++) {
            counts[pass->from[(size_t)i * pass->size + pass->byte]]++;
        }
        memcpy(pass->places[part], counts, sizeof counts);
    }
    int64_t place = 0;
    for (int digit = 0; digit < DIGITS; digit++) {
        int64_t first = place;
        for (int part = 0; part < pass->parts; part++) {
            int64_t count = pass->places[part][digit];
            pass->places[part][digit] = place;
            place += count;
        }
        if (place - first == pass->count) {
            return false;
        }
    }
    return true;
}

PORTABLE void move_part(SortPass pass, int part, size_t size) {
    int64_t *places = pass.places[part], end = share_begin(pass.count, part + 1, pass.parts);
    for (int64_t i = share_begin(pass.count, part, pass.parts); i < end; i++) {
        const unsigned char *item = pass.from + (size_t)i * size;
        memcpy(pass.to + (size_t)places[item[pass.byte]]++ * size, item, size);
    }
}

static void move_items(const SortPass *pass) {
#pragma omp parallel for if (pass->parts > 1)
    for (int part = 0; part < pass->parts; part++) {
        if (pass->size == 4) {
            move_part(*pass, part, 4);
        } else if (pass->size == 8) {
            move_part(*pass, part, 8);
        } else {
            move_part(*pass, part, 16);
        }
    }
}

void radix_sort(void *items, void *spare, int64_t count, size_t size, size_t first_byte,
                size_t end_byte) {
    REQUIRE(size == 4 || size == 8 || size == 16);
    if (count < 2) {
        return;
    }
    SortPass pass = {.from = items, .to = spare, .count = count, .size = size};
    pass.parts = (int)MIN(omp_get_max_threads(), divide_up(count, ITEMS_PER_PART));
    pass.places = memory_alloc((size_t)pass.parts, sizeof *pass.places);
    for (pass.byte = first_byte; pass.byte < end_byte; pass.byte++) {
        if (find_places(&pass)) {
            move_items(&pass);
            unsigned char *moved = pass.to;
            pass.to = pass.from;
            pass.from = moved;
        }
    }
    if (pass.from != items) {
        memcpy(items, pass.from, (size_t)count * size);
    }
    memory_free(pass.places);
}
