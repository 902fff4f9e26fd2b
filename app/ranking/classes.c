#include "app/ranking/classes.h"

enum { LARGEST_PIECE = 1 << 15 };

struct ClassRanking {
    const Platform *platform;
    HeadLogits logits;
    int k;
    uint32_t *marks; // these two are on the device
    Ranked *best;
};

ClassRanking *class_ranking_open(const Platform *platform, HeadLogits logits, int most_rows,
                                 int k) {
    Device *device = device_share(platform->device);
    size_t rows = (size_t)most_rows, blocks = (size_t)sift_blocks(MIN(logits.pitch, LARGEST_PIECE));
    const char *purpose = "ranking the classes";
    ClassRanking ranking = {
        .platform = platform,
        .logits = logits,
        .k = k,
        .marks = device_alloc(device, MEMORY_DEVICE, rows * blocks * sizeof(uint32_t), purpose),
        .best = device_alloc(device, MEMORY_DEVICE, rows * (size_t)k * sizeof(Ranked), purpose)};
    return memory_copy(&ranking, sizeof ranking);
}

// The heaps of this rank's classes, for `count` rows of its logits.
static void rank_own(const ClassRanking *ranking, Stream *stream, int64_t first, int count,
                     Ranked *best) {
    const RankingOps *ops = ranking->platform->backend->ranking;
    const HeadLogits *logits = &ranking->logits;
    size_t bytes = (size_t)count * (size_t)ranking->k * sizeof *best;
    SiftArgs args = {.queries = count,
                     .pitch = logits->pitch,
                     .marks = ranking->marks,
                     .best = ranking->best,
                     .k = ranking->k};
    stream_fill(stream, ranking->best, EMPTY_RANKED, bytes);
    for (int done = 0; done < logits->classes; done += args.items) {
        args.items = best_next_piece(done, MIN(logits->classes - done, LARGEST_PIECE));
        args.scores = logits->values + first * logits->pitch + done;
        args.first_id = (uint64_t)logits->first_class + (uint64_t)done;
        ops->sift(stream, &args);
        ops->keep(stream, &args);
    }
    device_download(stream->device, best, ranking->best, bytes);
}

void rank_classes(const ClassRanking *ranking, Stream *stream, int rows, int first, int count,
                  Ranked *best) {
    const Comm *comm = ranking->platform->comm;
    if (ranking->logits.split) {
        rank_own(ranking, stream, first, count, best);
        best_merge(comm, best, count, ranking->k);
        return;
    }
    int64_t own = share_begin(rows, comm->rank, comm->size), begin = MAX(first, own);
    int some =
        (int)MAX(MIN(first + count, share_begin(rows, comm->rank + 1, comm->size)) - begin, 0);
    if (some > 0) {
        rank_own(ranking, stream, begin - own, some, best);
        best_sort(best, some, ranking->k);
    }
    size_t bytes = (size_t)some * (size_t)ranking->k * sizeof *best;
    AUTO_FREE Ranked *all = comm_gather(comm, best, bytes, &bytes);
    if (all) {
        memcpy(best, all, bytes);
    }
}
