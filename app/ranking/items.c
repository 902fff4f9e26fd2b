#include "app/ranking/items.h"

#include "app/ranking/ops/kernels.h"
#include "embedding/scan.h"
#include "runtime/base/heartbeat.h"

#include <float.h>

// Scores at a time: on the CPU as many as stay in the cache, and on a GPU enough to fill it.
enum { HOST_SCORES = 1 << 19, DEVICE_SCORES = 1 << 25, USUAL_PIECE = 4096, PIECE_VALUES = 1 << 22 };

typedef struct ItemRanking {
    const Backend *backend;
    Stream *stream;
    int queries, stride, k;
    int piece, tile; // the most items and queries of one product
    // On the device:
    float *query_vectors, *errors, *item_vectors, *scores;
    int64_t *starts;
    uint64_t *left_out, *ids;
    uint32_t *marks;
    Ranked *best;
} ItemRanking;

static void choose_sizes(ItemRanking *ranking, int64_t items) {
    int scores = ranking->stream->device->info.is_host ? HOST_SCORES : DEVICE_SCORES;
    int piece = MIN(MAX(scores / ranking->queries, USUAL_PIECE), PIECE_VALUES / ranking->stride);
    ranking->piece = (int)MIN(piece / SIFT_BLOCK, sift_blocks(items / 2 + 1)) * SIFT_BLOCK;
    // Each tile of queries begins at a multiple of 256 bytes, as cuBLAS expects.
    ranking->tile = (int)MIN(round_up(scores / ranking->piece, 8), ranking->queries);
}

// One allocation, since each makes a GPU wait.
static void allocate(ItemRanking *ranking, Device *device, int64_t left_out) {
    int64_t queries = ranking->queries, piece = ranking->piece, total = 0;
    const struct {
        void *pointer;
        int64_t bytes;
    } parts[] = {{&ranking->query_vectors, queries * ranking->stride * 4},
                 {&ranking->errors, queries * 4},
                 {&ranking->item_vectors, piece * ranking->stride * 4},
                 {&ranking->scores, piece * ranking->tile * 4},
                 {&ranking->starts, (queries + 1) * 8},
                 {&ranking->left_out, left_out * 8},
                 {&ranking->ids, piece * 8},
                 {&ranking->marks, sift_blocks(piece) * ranking->tile * 4},
                 {&ranking->best, queries * ranking->k * (int64_t)sizeof(Ranked)}};
    for (int i = 0; i < COUNT_OF(parts); i++) {
        total += round_up(parts[i].bytes, 256);
    }
    char *memory = device_alloc(device, MEMORY_DEVICE, (size_t)total, "ranking the items");
    for (int i = 0; i < COUNT_OF(parts); i++) {
        memcpy(parts[i].pointer, &memory, sizeof memory);
        memory += round_up(parts[i].bytes, 256);
    }
}

// A sum of n products in fp32, in any order, is off by at most n FLT_EPSILON / 2 times the two
// vectors' lengths. Twice that also covers the roundings of the comparisons.
static void upload(const ItemRanking *ranking, const Queries *queries, int width) {
    Device *device = ranking->stream->device;
    size_t count = (size_t)queries->count, stride = (size_t)ranking->stride;
    AUTO_FREE float *vectors = NEW(float, (count * stride)), *errors = NEW(float, count);
    AUTO_FREE int64_t *starts = NEW(int64_t, count + 1);
    for (size_t q = 0; q < count; q++) {
        float *vector = memcpy(vectors + q * stride, queries->vectors + q * (size_t)width,
                               (size_t)width * sizeof *vector);
        errors[q] = (float)(sqrt(ordered_dot(vector, vector, ranking->stride)) * (double)stride *
                            FLT_EPSILON);
        starts[q + 1] = queries->starts[q + 1] - queries->starts[0];
        if (starts[q + 1] - starts[q] > LONGEST_UNSORTED) {
            sort_ids(queries->left_out + queries->starts[q], starts[q + 1] - starts[q]);
        }
    }
    device_upload(device, ranking->query_vectors, vectors, count * stride * sizeof *vectors);
    device_upload(device, ranking->errors, errors, count * sizeof *errors);
    device_upload(device, ranking->starts, starts, (count + 1) * sizeof *starts);
    if (starts[count] > 0) {
        device_upload(device, ranking->left_out, queries->left_out + queries->starts[0],
                      (size_t)starts[count] * sizeof(uint64_t));
    }
}

static void rank_piece(const ItemRanking *ranking, int items) {
    const RankingOps *ops = ranking->backend->ranking;
    Stream *stream = ranking->stream;
    int stride = ranking->stride, pitch = (int)round_up(items, SIFT_BLOCK);
    ops->unit_length(
        stream,
        &(UnitLengthArgs){.vectors = ranking->item_vectors, .count = items, .stride = stride});
    for (int64_t first = 0; first < ranking->queries; first += ranking->tile) {
        SiftArgs args = {.queries = (int)MIN(ranking->queries - first, ranking->tile),
                         .items = items,
                         .scores = ranking->scores,
                         .pitch = pitch,
                         .ids = ranking->ids,
                         .query_vectors = ranking->query_vectors + first * stride,
                         .item_vectors = ranking->item_vectors,
                         .stride = stride,
                         .errors = ranking->errors + first,
                         .left_out = {.starts = ranking->starts + first, .ids = ranking->left_out},
                         .marks = ranking->marks,
                         .best = ranking->best + first * ranking->k,
                         .k = ranking->k};
        ranking->backend->mlp->matmul(stream, &(MatmulArgs){.m = args.queries,
                                                            .n = pitch,
                                                            .k = stride,
                                                            .a = args.query_vectors,
                                                            .b = args.item_vectors,
                                                            .c = args.scores,
                                                            .b_transposed = true,
                                                            .precision = PRECISION_FP32,
                                                            .c_type = TYPE_F32});
        ops->sift(stream, &args);
        ops->keep(stream, &args);
    }
}

void rank_items(const Platform *platform, Stream *stream, EmbeddingTables *tables, int table,
                const Queries *queries, int k, Ranked *best) {
    AUTO_SCOPE;
    Device *device = device_share(stream->device);
    int width = tables->spec.tables[table].row.width;
    size_t best_bytes = (size_t)queries->count * (size_t)k * sizeof *best;
    ItemRanking ranking = {.backend = platform->backend,
                           .stream = stream,
                           .queries = queries->count,
                           .stride = features_stride(width),
                           .k = k};
    choose_sizes(&ranking, scan_most_rows(tables, table));
    allocate(&ranking, device, queries->starts[queries->count] - queries->starts[0]);
    upload(&ranking, queries, width);
    stream_fill(stream, ranking.best, EMPTY_RANKED, best_bytes);
    RowScan *scan = scan_open(tables, device, table, ranking.piece);
    for (int64_t done = 0;;) {
        int items = scan_next(scan, stream, best_next_piece(done, ranking.piece), ranking.ids,
                              ranking.item_vectors);
        if (items == 0) {
            break;
        }
        rank_piece(&ranking, items);
        done += items;
        heartbeat_tick();
    }
    device_download(device, best, ranking.best, best_bytes);
    best_merge(platform->comm, best, queries->count, k);
}
