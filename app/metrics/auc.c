#include "app/metrics/auc.h"

#include "app/metrics/ops/kernels.h"

typedef unsigned __int128 Wide;

enum { PARTS = CURVE_POINTS - 2, REDUCED_AT_A_TIME = 1 << 19 }; // MPI makes copies of what it sums

// The rarer class, sorted, and the other's tallies among it: see TallyArgs.
typedef struct Ranking {
    uint8_t rare_class;
    int64_t rare, common;
    uint32_t *keys, *tallies;
    const uint32_t *starts; // of the keys' SortedIndex, on the device
} Ranking;

// Sums over the rare keys from `first` up to the next part's. A row's placement is twice the
// rows of the other class below it, plus those tied with it, so all of this is exact.
typedef struct AucPart {
    uint32_t first;
    uint64_t common_before;
    Wide rare_sum, rare_squares, common_squares;
} AucPart;

// An even number, so that pairs of tallies can be summed as one 64-bit value.
static size_t tally_count(const Ranking *ranking) {
    return 2 * (size_t)ranking->rare + 2;
}

// Replaces this rank's `count` keys with those of all ranks.
static void gather_keys(const Comm *comm, Stream *stream, const Ranking *ranking, uint32_t *keys,
                        int64_t count) {
    size_t bytes = (size_t)count * sizeof *keys, all_bytes = (size_t)ranking->rare * sizeof *keys;
    stream_copy(stream, ranking->keys, keys, bytes);
    stream_sync(stream);
    AUTO_FREE void *all = comm_all_gather_v(comm, ranking->keys, bytes);
    memcpy(ranking->keys, all, all_bytes);
    stream_copy(stream, keys, ranking->keys, all_bytes);
}

static void rank_rows(const Platform *platform, Stream *stream, AucWork *work, ScoredRows rows,
                      int64_t own_rare, Ranking *ranking) {
    const MetricsOps *ops = platform->backend->metrics;
    size_t pitch = (size_t)round_up(ranking->rare + 1, 64), word = sizeof(uint32_t);
    uint32_t *keys = buffer_fit(stream->device, &work->device, 4 * pitch * word, "the AUC");
    uint32_t *spare = keys + pitch, *tallies = keys + 2 * pitch;
    work->pinned.kind = MEMORY_PINNED;
    ranking->keys = buffer_fit(stream->device, &work->pinned, 3 * pitch * word, "the AUC");
    ranking->tallies = ranking->keys + pitch;

    ops->select_class(stream, &(SelectClassArgs){.rows = rows,
                                                 .class_index = ranking->rare_class,
                                                 .keys = keys,
                                                 .found = (int32_t *)spare});
    if (platform->comm->size > 1) {
        gather_keys(platform->comm, stream, ranking, keys, own_rare);
    }
    SortedIndex index = {.keys = keys, .count = (int32_t)ranking->rare, .starts = spare};
    ops->sort_keys(stream, &(SortKeysArgs){.keys = keys, .spare = spare, .count = index.count});
    ops->index_keys(stream, &index);
    ranking->starts = index.starts;
    stream_fill(stream, tallies, 0, tally_count(ranking) * word);
    ops->tally(stream, &(TallyArgs){.rows = rows,
                                    .class_index = !ranking->rare_class,
                                    .index = index,
                                    .tallies = tallies});
    stream_copy(stream, ranking->keys, keys, (size_t)ranking->rare * word);
    stream_copy(stream, ranking->tallies, tallies, tally_count(ranking) * word);
    stream_sync(stream);
    for (size_t done = 0, all = tally_count(ranking); done < all; done += REDUCED_AT_A_TIME) {
        comm_all_reduce(platform->comm, ranking->tallies + done,
                        MIN(all - done, REDUCED_AT_A_TIME) / 2, TYPE_I64, REDUCE_SUM);
    }
}

// Cuts the rare keys into parts, never within a tie. parts[PARTS] marks the end.
static void cut_parts(const Ranking *ranking, AucPart *parts) {
    for (int p = 0; p < PARTS; p++) {
        uint32_t place = (uint32_t)share_begin(ranking->rare, p, PARTS);
        parts[p].first = keys_lower_bound(ranking->keys, 0, place, ranking->keys[place]);
    }
    parts[PARTS].first = (uint32_t)ranking->rare;
#pragma omp parallel for if (ranking->rare > 1 << 15)
    for (int p = 0; p < PARTS; p++) {
        uint64_t sum = 0;
        for (size_t i = 2 * (size_t)parts[p].first; i < 2 * (size_t)parts[p + 1].first; i++) {
            sum += ranking->tallies[i];
        }
        parts[p + 1].common_before = sum;
    }
    for (int p = 0; p < PARTS; p++) {
        parts[p + 1].common_before += parts[p].common_before;
    }
}

static uint64_t end_of_tie(const Ranking *ranking, uint64_t first) {
    uint64_t end = first + 1;
    while (end < (uint64_t)ranking->rare && ranking->keys[end] == ranking->keys[first]) {
        end++;
    }
    return end;
}

static void sum_part(const Ranking *ranking, AucPart *part, uint64_t end) {
    AucPart sums = *part;
    uint64_t below = part->common_before;
    for (uint64_t low = part->first, high; low < end; low = high) {
        high = end_of_tie(ranking, low);
        uint64_t between = ranking->tallies[2 * low], tied = ranking->tallies[2 * low + 1];
        uint64_t placement = 2 * (below + between) + tied, total = (high - low) * placement;
        below += between + tied;
        sums.rare_sum += total;
        sums.rare_squares += (Wide)total * placement;
        sums.common_squares += (Wide)between * (Wide)(4 * low * low);
        sums.common_squares += (Wide)tied * (Wide)((low + high) * (low + high));
    }
    *part = sums;
}

// The variance of the mean of `count` placements, as shares of the `others`.
static double variance_of_mean(Wide sum, Wide squares, int64_t count, int64_t others) {
    double n = (double)count, unit = 2 * (double)others;
    return (double)((Wide)count * squares - sum * sum) / (n * n * (n - 1) * unit * unit);
}

// A point for the threshold at the start of each part, from the highest down.
static void trace_roc(const Ranking *ranking, const AucPart *parts, Curve *roc) {
    curve_add(roc, 0, 0);
    for (int p = PARTS - 1; p >= 0; p--) {
        uint64_t below = parts[p].common_before + ranking->tallies[2 * (size_t)parts[p].first];
        double rare = 1 - (double)parts[p].first / (double)ranking->rare;
        double common = 1 - (double)below / (double)ranking->common;
        curve_add(roc, ranking->rare_class ? common : rare, ranking->rare_class ? rare : common);
    }
    curve_add(roc, 1, 1);
}

static Auc summarize(const Ranking *ranking) {
    AucPart parts[PARTS + 1] = {0};
    cut_parts(ranking, parts);
#pragma omp parallel for if (ranking->rare > 1 << 15)
    for (int p = 0; p < PARTS; p++) {
        sum_part(ranking, &parts[p], parts[p + 1].first);
    }
    Wide rare = (Wide)ranking->rare, pairs = 2 * rare * (Wide)ranking->common;
    AucPart all = {.common_squares = ranking->tallies[2 * ranking->rare] * (4 * rare * rare)};
    for (int p = 0; p < PARTS; p++) {
        all.rare_sum += parts[p].rare_sum;
        all.rare_squares += parts[p].rare_squares;
        all.common_squares += parts[p].common_squares;
    }
    Wide common_sum = pairs - all.rare_sum;
    Auc auc = {.value = (double)(ranking->rare_class ? all.rare_sum : common_sum) / (double)pairs,
               .error = NAN};
    if (ranking->rare > 1) {
        auc.error =
            sqrt(variance_of_mean(all.rare_sum, all.rare_squares, ranking->rare, ranking->common) +
                 variance_of_mean(common_sum, all.common_squares, ranking->common, ranking->rare));
    }
    trace_roc(ranking, parts, &auc.roc);
    return auc;
}

// `own` has this rank's rows of each class. With a class absent, nothing is ranked.
static Ranking rank_classes(const Platform *platform, Stream *stream, AucWork *work,
                            ScoredRows rows, const int64_t *own) {
    int64_t all[2] = {own[0], own[1]};
    comm_all_reduce(platform->comm, all, 2, TYPE_I64, REDUCE_SUM);
    REQUIRE(all[0] + all[1] <= UINT32_MAX);
    uint8_t rare_class = all[1] <= all[0];
    Ranking ranking = {
        .rare_class = rare_class, .rare = all[rare_class], .common = all[!rare_class]};
    if (ranking.rare > 0) {
        rank_rows(platform, stream, work, rows, own[rare_class], &ranking);
    }
    return ranking;
}

Auc auc_measure(const Platform *platform, Stream *stream, AucWork *work, ScoredRows rows,
                int64_t positives) {
    Ranking ranking =
        rank_classes(platform, stream, work, rows, (int64_t[]){rows.count - positives, positives});
    return ranking.rare > 0 ? summarize(&ranking) : (Auc){.value = NAN, .error = NAN};
}

// The two tallies of each distinct key become the placements of a rare and a common row with it.
static void place_keys(const Ranking *ranking) {
    uint32_t *tallies = ranking->tallies, below = 0;
    for (size_t low = 0, high; low < (size_t)ranking->rare; low = high) {
        high = end_of_tie(ranking, low);
        uint32_t between = tallies[2 * low], tied = tallies[2 * low + 1];
        tallies[2 * low] = 2 * (below + between) + tied;
        tallies[2 * low + 1] = (uint32_t)(low + high);
        below += between + tied;
    }
}

double auc_place(const Platform *platform, uint32_t *keys, const uint8_t *classes, int64_t count,
                 const int64_t *class_rows) {
    AUTO_SCOPE;
    Device *device = device_share(platform->device);
    Ranking ranking =
        rank_classes(platform, stream_create(device, false), &(AucWork){0},
                     (ScoredRows){.keys = keys, .classes = classes, .count = count}, class_rows);
    REQUIRE(ranking.rare > 0 && ranking.rare + ranking.common <= AUC_MOST_PLACED);
    double auc = summarize(&ranking).value;
    place_keys(&ranking);
    SortedIndex index = {.keys = ranking.keys,
                         .count = (int32_t)ranking.rare,
                         .starts = NEW(uint32_t, ranking.rare + 1)};
    device_download(device, index.starts, ranking.starts,
                    ((size_t)ranking.rare + 1) * sizeof(uint32_t));
    Buckets buckets = index_buckets(&index);
#pragma omp parallel for if (count > 1 << 15)
    for (int64_t i = 0; i < count; i++) {
        uint32_t tally = tally_of(&index, bucket_of(buckets, keys[i]), keys[i]);
        keys[i] = tally % 2 ? ranking.tallies[tally - (classes[i] == ranking.rare_class)] : tally;
    }
    return auc;
}
