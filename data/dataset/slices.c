#include "data/dataset/slices.h"

#include "data/rows/cells.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/name_map.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { READ_ROWS = 4096 };

// Values, numbered as they come.
typedef struct SeenValues {
    Names values;
    NameMap numbers;
} SeenValues;

static int number_of(SeenValues *seen, const char *value) {
    int number = name_map_enter(&seen->numbers, value, seen->values.count);
    if (number == seen->values.count) {
        names_add(&seen->values, value);
    }
    return number;
}

// It gives up once there are too many.
static void number_rows(Dataset *data, int64_t first, int64_t count, SeenValues *seen,
                        uint16_t *numbers) {
    AUTO(rows_free) Rows rows = {0};
    for (int64_t done = 0; done < count && seen->values.count <= MOST_SLICES; done += rows.count) {
        dataset_read(data, first + done, MIN(count - done, READ_ROWS), &rows);
        for (int64_t row = 0; row < rows.count; row++) {
            AUTO_FREE char *value = text_as_utf8(rows_row_id(&rows, row));
            numbers[done + row] = (uint16_t)number_of(seen, value);
        }
        heartbeat_tick();
    }
}

// The empty value comes before all numbers, and other text after them.
static double magnitude_of(const char *value) {
    double number = -INFINITY;
    return *value && cell_number(cell_of(value), DECIMAL_POINT, &number) ? INFINITY : number;
}

static int compare_values(const void *first, const void *second) {
    const char *a = *(char *const *)first, *b = *(char *const *)second;
    double x = magnitude_of(a), y = magnitude_of(b);
    return x != y ? (x > y) - (x < y) : strverscmp(a, b);
}

static Names values_of_all_ranks(const Comm *comm, const Names *own) {
    Text text = {0};
    text_reserve(&text, 1);
    for (int i = 0; i < own->count; i++) {
        text_add_bytes(&text, own->items[i], strlen(own->items[i]) + 1);
    }
    const char *value = comm_all_gather_v(comm, text.chars, text.length);
    SeenValues all = {0};
    for (int64_t left = comm_sum(comm, own->count); left > 0; left--, value += strlen(value) + 1) {
        number_of(&all, value);
    }
    if (all.values.count > 1) {
        qsort(all.values.items, (size_t)all.values.count, sizeof(char *), compare_values);
    }
    return all.values;
}

Slices slices_find(const Comm *comm, Dataset *data, const char *column) {
    int64_t first = share_begin(dataset_rows(data), comm->rank, comm->size);
    int64_t count = share_begin(dataset_rows(data), comm->rank + 1, comm->size) - first;
    AUTO_FREE uint16_t *numbers = NEW(uint16_t, count);
    SeenValues own = {0};
    number_rows(data, first, count, &own, numbers);
    Names values = values_of_all_ranks(comm, &own.values);
    if (values.count > MOST_SLICES) {
        fail(EXIT_INPUT,
             "the column '%s' has more than %d different values, which is the limit of slices; "
             "slice by a coarser column",
             column, MOST_SLICES);
    }
    AUTO_FREE uint16_t *places = NEW(uint16_t, own.values.count);
    for (int place = 0; place < values.count; place++) {
        int number = name_map_find(&own.numbers, values.items[place]);
        if (number >= 0) {
            places[number] = (uint16_t)place;
        }
    }
    for (int64_t row = 0; row < count; row++) {
        numbers[row] = places[numbers[row]];
    }
    return (Slices){.values = values,
                    .of_row = comm_all_gather_v(comm, numbers, (size_t)count * sizeof *numbers)};
}
