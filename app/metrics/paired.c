// A row's gain is how many more of its pairs with the other class the second model puts in order,
// counted in halves. The gains of either class add up to the difference of the AUCs, and its
// variance comes from how far each group's gains lie from those of an average group of its size.
#include "app/metrics/paired.h"

#include "app/metrics/auc.h"
#include "app/metrics/ops/sort.h"
#include "app/metrics/wide_sum.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/random.h"

// Groups are summed in turns, which each take their share of the rows, and so of the memory.
enum { TURNS = 8, MOST_RUN_ROWS = (1 << 15) - 1 };

// Rows of one group and one class, and the sum of their gains.
typedef struct GainRun {
    uint64_t hash; // of the group; no two groups have the same
    int64_t gain : 48;
    uint64_t rows : 15, positive : 1;
} GainRun;

// By class.
typedef struct Gains {
    int64_t rows[2], sums[2];
} Gains;

// Over groups. Nothing but integers, so the ranks' add up word by word.
typedef struct Deviations {
    int64_t groups, groups_with[2];
    WideSum squares, squares_of[2]; // of both classes together, and of each
} Deviations;

static int64_t gain_of(const PairedRows *rows, int64_t row) {
    int64_t rise = (int64_t)rows->keys[1][row] - rows->keys[0][row];
    return rows->classes[row] ? rise : -rise;
}

static Gains sum_gains(const Comm *comm, const PairedRows *rows) {
    Gains all = {0};
    for (int64_t i = 0; i < rows->count; i++) {
        if (rows->classes[i] != PAIRED_NO_LABEL) {
            all.rows[rows->classes[i]]++;
            all.sums[rows->classes[i]] += gain_of(rows, i);
        }
    }
    comm_all_reduce(comm, &all, sizeof all / sizeof(int64_t), TYPE_I64, REDUCE_SUM);
    return all;
}

// The deviations are in units of 1 / (2 x positives x negatives).
static void add_group(Deviations *sums, const Gains *group, const Gains *all) {
    double both = 0;
    for (int c = 0; c < 2; c++) {
        if (group->rows[c] > 0) {
            __int128 excess =
                (__int128)group->sums[c] * all->rows[c] - (__int128)group->rows[c] * all->sums[c];
            double deviation = (double)excess / (double)all->rows[c];
            wide_sum_add(&sums->squares_of[c], deviation * deviation);
            sums->groups_with[c]++;
            both += deviation;
        }
    }
    wide_sum_add(&sums->squares, both * both);
    sums->groups++;
}

static void add_rows(Deviations *sums, const PairedRows *rows, const Gains *all) {
    for (int64_t i = 0; i < rows->count; i++) {
        if (rows->classes[i] != PAIRED_NO_LABEL) {
            Gains row = {0};
            row.rows[rows->classes[i]] = 1;
            row.sums[rows->classes[i]] = gain_of(rows, i);
            add_group(sums, &row, all);
        }
    }
}

// Makes a run of each row of the turn, unless `runs` is NULL, and returns their number.
static int64_t list_runs(const PairedRows *rows, uint64_t turn, GainRun *runs) {
    int64_t count = 0;
    for (int64_t i = 0; i < rows->count; i++) {
        uint64_t hash = hash_mix(rows->groups[i]);
        if (hash % TURNS == turn && rows->classes[i] != PAIRED_NO_LABEL) {
            if (runs) {
                runs[count] = (GainRun){.hash = hash,
                                        .gain = gain_of(rows, i),
                                        .rows = 1,
                                        .positive = rows->classes[i]};
            }
            count++;
        }
    }
    return count;
}

static void sort_runs(GainRun *runs, int64_t count) {
    AUTO_FREE GainRun *spare = NEW(GainRun, count);
    radix_sort(runs, spare, count, sizeof(GainRun), 0, sizeof runs->hash);
}

// Joins sorted runs of single rows, so that a large group does not fill its owner's memory.
static int64_t join_runs(GainRun *runs, int64_t count) {
    int64_t joined = 0;
    GainRun *open[2] = {0}; // the latest of each class
    for (int64_t i = 0; i < count; i++) {
        GainRun row = runs[i], *run = open[row.positive];
        if (run && run->hash == row.hash && run->rows < MOST_RUN_ROWS) {
            run->gain += row.gain;
            run->rows++;
        } else {
            runs[joined] = row;
            open[row.positive] = &runs[joined++];
        }
    }
    return joined;
}

// Sends sorted runs to their groups' owners. Frees `runs` and returns those that came, sorted.
static GainRun *send_to_owners(const Comm *comm, GainRun *runs, int64_t *count) {
    AUTO_FREE int64_t *sent = NEW(int64_t, comm->size);
    for (int64_t i = 0; i < *count; i++) {
        sent[(runs[i].hash >> 32) * (uint64_t)comm->size >> 32]++;
    }
    GainRun *own = comm_deal(comm, runs, sent, sizeof(GainRun), count);
    memory_free(runs);
    sort_runs(own, *count);
    return own;
}

static void add_groups(const Comm *comm, Deviations *sums, const PairedRows *rows, const Gains *all,
                       uint64_t turn) {
    int64_t count = list_runs(rows, turn, NULL);
    AUTO_FREE GainRun *runs = NEW(GainRun, count);
    list_runs(rows, turn, runs);
    sort_runs(runs, count);
    if (comm->size > 1) {
        count = join_runs(runs, count);
        runs = send_to_owners(comm, runs, &count);
    }
    for (int64_t first = 0, i = 0; first < count; first = i) {
        Gains group = {0};
        for (; i < count && runs[i].hash == runs[first].hash; i++) {
            group.rows[runs[i].positive] += (int64_t)runs[i].rows;
            group.sums[runs[i].positive] += runs[i].gain;
        }
        add_group(sums, &group, all);
    }
    heartbeat_tick();
}

// Obuchowski's variances and covariance, arranged so that no term is negative. Each has a factor
// n / (n - 1), for the n groups that it is taken over.
static double error_of(const Deviations *sums, const Gains *all) {
    if (MIN(sums->groups_with[0], sums->groups_with[1]) < 2) {
        return NAN;
    }
    double excess = 1 / (double)(sums->groups - 1);
    double variance = (1 + excess) * wide_sum_value(&sums->squares);
    for (int c = 0; c < 2; c++) {
        variance += (1 / (double)(sums->groups_with[c] - 1) - excess) *
                    wide_sum_value(&sums->squares_of[c]);
    }
    return sqrt(variance) / (2 * (double)all->rows[0] * (double)all->rows[1]);
}

// The scores are on the host, and the models may be gone from their devices.
static void place_rows(const Comm *comm, const PairedRows *rows, double *aucs) {
    AUTO_SCOPE;
    int64_t own[PAIRED_NO_LABEL + 1] = {0};
    for (int64_t i = 0; i < rows->count; i++) {
        own[rows->classes[i]]++;
    }
    int64_t negatives = comm_sum(comm, own[0]), positives = comm_sum(comm, own[1]);
    Platform *host = platform_open(comm, &(PlatformSpec){.device = "cpu"});
    for (int model = 0; model < 2; model++) {
        aucs[model] = negatives > 0 && positives > 0
                          ? auc_place(host, rows->keys[model], rows->classes, rows->count, own)
                          : NAN;
        heartbeat_tick();
    }
}

PairedTest paired_test(const Comm *comm, const PairedRows *rows) {
    PairedTest test = {0};
    place_rows(comm, rows, test.aucs);
    Gains all = sum_gains(comm, rows);
    Deviations sums = {0};
    for (uint64_t turn = 0; rows->groups && turn < TURNS; turn++) {
        add_groups(comm, &sums, rows, &all, turn);
    }
    if (!rows->groups) {
        add_rows(&sums, rows, &all);
    }
    comm_all_reduce(comm, &sums, sizeof sums / sizeof(int64_t), TYPE_I64, REDUCE_SUM);
    memcpy(test.rows, all.rows, sizeof test.rows);
    memcpy(test.groups_with, sums.groups_with, sizeof test.groups_with);
    test.groups = sums.groups;
    test.difference = test.aucs[1] - test.aucs[0];
    test.error = error_of(&sums, &all);
    test.p_value = test.error == 0 ? test.difference == 0
                                   : erfc(fabs(test.difference) / (test.error * M_SQRT2));
    return test;
}
