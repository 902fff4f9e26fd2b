// On 8 ranks, a generated Terabyte batch loads every rank to within 5% of the mean.
#include "data/dataset/dataset.h"
#include "embedding/tables.h"
#include "runtime/base/memory.h"
#include "tests/support/check.h"

#include <stdio.h>
#include <stdlib.h>

enum { RANKS = 8, BATCH = 55296, BATCHES = 3 };

static int ascending(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

// Adds the distinct keys of some rows to their owners' counts, and returns how many there are.
static int count_keys(const Rows *rows, int columns, int first, int count, double *of_owner) {
    AUTO_FREE uint64_t *ids = NEW(uint64_t, count);
    int distinct = 0;
    for (int column = 0; column < columns; column++) {
        for (int i = 0; i < count; i++) {
            ids[i] = rows->sparse[(first + i) * columns + column];
        }
        qsort(ids, (size_t)count, sizeof *ids, ascending);
        for (int i = 0; i < count; i++) {
            if (i == 0 || ids[i] != ids[i - 1]) {
                of_owner[embedding_owner(column, ids[i], RANKS)]++;
                distinct++;
            }
        }
    }
    return distinct;
}

static void check_balance(const char *what, const double *loads) {
    double mean = 0, farthest = 0;
    for (int rank = 0; rank < RANKS; rank++) {
        mean += loads[rank] / RANKS;
    }
    for (int rank = 0; rank < RANKS; rank++) {
        farthest = fmax(farthest, fabs(loads[rank] / mean - 1));
    }
    printf("%s: %.0f a rank, within %.1f%%\n", what, mean, 100 * farthest);
    CHECK_THAT(farthest < 0.05, "%s are out of balance", what);
}

int main(void) {
    Dataset *data = dataset_open("generated:criteo-terabyte,rows=1000000");
    int columns = dataset_schema(data)->sparse.count;
    AUTO(rows_free) Rows rows = {0};
    for (int64_t batch = 0; batch < BATCHES; batch++) {
        double asked[RANKS], served[RANKS] = {0}, updated[RANKS] = {0};
        dataset_read(data, batch * BATCH, BATCH, &rows);
        for (int rank = 0; rank < RANKS; rank++) {
            asked[rank] = count_keys(&rows, columns, rank * (BATCH / RANKS), BATCH / RANKS, served);
        }
        count_keys(&rows, columns, 0, BATCH, updated);
        check_balance("rows asked for", asked);
        check_balance("rows sent", served);
        check_balance("rows updated", updated);
    }
    dataset_close(data);
    return 0;
}
