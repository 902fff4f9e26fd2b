// The shuffle on disk keeps every row, and mixes them however little memory it has.
#include "data/write/shuffle.h"
#include "runtime/base/files.h"
#include "runtime/base/memory.h"
#include "tests/support/check.h"
#include "tests/support/numbered.h"

#include <stdlib.h>

enum { ROWS = 20000, BAGS = 2, PARTS = 10 };

typedef struct Result {
    int64_t numbers[ROWS], count;
} Result;

static void take(void *context, const Rows *rows, const PackedRows *packed) {
    (void)packed;
    Result *result = context;
    for (int64_t row = 0; row < rows->count; row++) {
        CHECK(result->count < ROWS);
        result->numbers[result->count++] = numbered_check(rows, row, ROWS, BAGS);
    }
}

static Result *shuffled(size_t bytes, int threads) {
    Result *result = NEW(Result, 1);
    Dataset *data = numbered_open(ROWS, BAGS);
    AUTO_FREE char *scratch = text_format("%s/runs.h5", check_directory());
    RowSink sink = sink_of(take, result);
    shuffle_dataset(
        data, &sink,
        &(ShuffleSpec){.seed = 5, .scratch = scratch, .bytes = bytes, .threads = threads});
    CHECK(result->count == ROWS && !file_exists(scratch));
    dataset_close(data);
    return result;
}

// Each tenth of the rows is spread evenly over the tenths of the result, and neighbours part.
static void check_mixed(const Result *result) {
    int counts[PARTS][PARTS] = {{0}}, near = 0;
    AUTO_FREE bool *seen = NEW(bool, ROWS);
    for (int i = 0; i < ROWS; i++) {
        int64_t number = result->numbers[i];
        CHECK(!seen[number]);
        seen[number] = true;
        counts[number * PARTS / ROWS][i * PARTS / ROWS]++;
        near += i > 0 && llabs(number - result->numbers[i - 1]) < ROWS / 100;
    }
    for (int cell = 0; cell < PARTS * PARTS; cell++) {
        int count = counts[cell / PARTS][cell % PARTS];
        CHECK_NEAR(count, (double)ROWS / PARTS / PARTS, 60);
    }
    CHECK_NEAR((double)near / ROWS, 0.02, 0.006);
}

int main(void) {
    const size_t limits[] = {30000, 400000, SHUFFLE_BYTES};
    for (int i = 0; i < COUNT_OF(limits); i++) {
        AUTO_FREE Result *one = shuffled(limits[i], 1), *three = shuffled(limits[i], 3);
        check_mixed(one);
        CHECK(memcmp(one, three, sizeof *one) == 0);
    }
    return 0;
}
