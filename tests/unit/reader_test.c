// An epoch holds each row once, and batch t is the same on any ranks and threads, from any start.
#include "data/dataset/reader.h"
#include "runtime/base/memory.h"
#include "tests/support/check.h"
#include "tests/support/numbered.h"

#include <omp.h>

typedef struct ReaderCase {
    int64_t rows;
    int bags, batch_size;
    bool shuffle;
    double keep;
} ReaderCase;

// The numbers of the rows of batches `first` up to `end`, at [batch * batch_size + place], else -1.
static int64_t *read_batches(Dataset *data, ReaderCase given, int ranks, int64_t first,
                             int64_t end) {
    int64_t *numbers = NEW(int64_t, end * given.batch_size);
    memset(numbers, -1, (size_t)(end * given.batch_size) * sizeof(int64_t));
    Transform transform = transform_fit(data, DENSE_NONE, false, 0);
    for (int rank = 0; rank < ranks; rank++) {
        Reader *reader =
            reader_open(&(ReaderSpec){.dataset = data,
                                      .transform = &transform,
                                      .batch_size = given.batch_size,
                                      .rank = rank,
                                      .ranks = ranks,
                                      .shuffle = given.shuffle,
                                      .seed = 7,
                                      .labels.of[0] = {.range = LABELS_CLASS_NUMBER, .classes = 2},
                                      .held = 2});
        reader_start(reader, 0, 1); // what it has read ahead is dropped
        reader_start(reader, first, end);
        for (int64_t b = first; b < end; b++) {
            const Batch *batch = reader_next(reader);
            int64_t at = share_begin(batch->global_rows, rank, ranks);
            CHECK(at + batch->rows.count == share_begin(batch->global_rows, rank + 1, ranks));
            for (int64_t row = 0; row < batch->rows.count; row++) {
                numbers[b * given.batch_size + at + row] =
                    numbered_check(&batch->rows, row, given.rows, given.bags);
            }
        }
        reader_close(reader);
    }
    return numbers;
}

static void check_epoch(const int64_t *numbers, int64_t rows, ReaderCase given) {
    AUTO_FREE bool *seen = NEW(bool, given.rows);
    int64_t clicks = 0;
    for (int64_t i = 0; i < rows; i++) {
        CHECK(numbers[i] >= 0 && !seen[numbers[i]]);
        CHECK(given.shuffle || i == 0 || numbers[i] > numbers[i - 1]);
        seen[numbers[i]] = true;
        clicks += 2 * numbers[i] >= given.rows;
    }
    CHECK(clicks == given.rows / 2);
    double others = (double)(given.rows - clicks);
    CHECK_NEAR((double)(rows - clicks), others * given.keep, 2 * sqrt(others) * (given.keep < 1));
}

// The file is sorted by label, and every stretch of batches must still have both labels alike.
static void check_mixed(const int64_t *numbers, int64_t rows) {
    enum { STRETCH = 4096 };
    for (int64_t first = 0; first + STRETCH <= rows; first += STRETCH) {
        int clicks = 0;
        for (int i = 0; i < STRETCH; i++) {
            clicks += 2 * numbers[first + i] >= rows;
        }
        CHECK_NEAR((double)clicks / STRETCH, 0.5, 0.06);
    }
}

static void check_case(ReaderCase given, Dice *dice) {
    Dataset *data = numbered_open(given.rows, given.bags);
    dataset_drop_negatives(&comm_alone, data, given.keep, 3);
    int64_t rows = dataset_rows(data), batches = divide_up(rows, given.batch_size);
    int64_t epoch = batches * given.batch_size, start = dice_between(dice, 0, (int)batches);
    omp_set_num_threads(1);
    AUTO_FREE int64_t *whole = read_batches(data, given, 1, 0, 2 * batches);
    check_epoch(whole, rows, given);
    check_epoch(whole + epoch, rows, given);
    if (given.shuffle && given.keep == 1 && rows > 20) {
        CHECK(memcmp(whole, whole + epoch, (size_t)rows * sizeof(int64_t)) != 0);
        check_mixed(whole, rows);
    }
    omp_set_num_threads(dice_between(dice, 2, 5));
    AUTO_FREE int64_t *parts =
        read_batches(data, given, dice_between(dice, 2, 5), start, 2 * batches);
    for (int64_t i = start * given.batch_size; i < 2 * epoch; i++) {
        CHECK(parts[i] == whole[i]);
    }
    dataset_close(data);
}

static void read_with_one_class(void *unused) {
    (void)unused;
    static const Transform transform = {0};
    Reader *reader =
        reader_open(&(ReaderSpec){.dataset = numbered_open(1000, 1),
                                  .transform = &transform,
                                  .batch_size = 1000,
                                  .ranks = 1,
                                  .labels.of[0] = {.range = LABELS_CLASS_NUMBER, .classes = 1}});
    reader_start(reader, 0, 1);
    reader_next(reader);
}

// A label that breaks the rule is found on one of the reader's threads.
static void check_failure_reaches_caller(void) {
    Failure failure;
    CHECK(!scope_try(read_with_one_class, NULL, &failure) && failure.status == EXIT_INPUT);
    CHECK(text_starts_with(failure.message, "numbered: row 501: the label is 1"));
}

static void check_several_labels(void) {
    const Schema schema = {.label_count = 3};
    Rows from = {.count = 2, .labels = (float[]){1, 2, 3, 4, 5, 6}}, to = {0};
    rows_append(&to, &from, &schema, 1, 1);
    rows_gather(&to, &from, &schema, (int32_t[]){1, 0}, 2);
    for (int i = 0; i < 9; i++) {
        CHECK(to.labels[i] == (float)(i % 3 + (i < 6 ? 4 : 1)));
    }
    uint32_t checksums[3];
    to.labels[5] = 0;
    rows_checksums(&to, &schema, checksums);
    CHECK(checksums[0] != checksums[1] && rows_fixed_bytes(&schema) == 3 * sizeof(float));
    rows_free(&to);
}

int main(void) {
    Dice dice = {.state = 1};
    check_failure_reaches_caller();
    check_several_labels();
    check_case((ReaderCase){.rows = 5, .bags = 0, .batch_size = 4, .shuffle = true, .keep = 1},
               &dice);
    check_case((ReaderCase){.rows = 1, .bags = 1, .batch_size = 128, .shuffle = true, .keep = 1},
               &dice);
    check_case(
        (ReaderCase){.rows = 1700001, .bags = 0, .batch_size = 6912, .shuffle = true, .keep = 1},
        &dice); // several windows
    for (int i = 0; i < 24; i++) {
        check_case((ReaderCase){.rows = dice_between(&dice, 2, 12000),
                                .bags = dice_between(&dice, 0, 3),
                                .batch_size = dice_between(&dice, 20, i % 3 ? 300 : 5000),
                                .shuffle = i % 2,
                                .keep = i % 4 < 3 && i % 8 ? 1 : 0.3},
                   &dice);
    }
    return 0;
}
