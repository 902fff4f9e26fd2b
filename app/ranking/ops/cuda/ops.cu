#include "runtime/device/cuda/cuda.cuh"

extern "C" {
#include "app/ranking/ops/kernels.h"
}

static void unit_length(Stream *stream, const UnitLengthArgs *args) {
    cuda_each<unit_length_item>(stream, args, args->count);
}

static void sift(Stream *stream, const SiftArgs *args) {
    cuda_each<sift_item>(stream, args, args->queries * sift_blocks(args->items));
}

static void keep(Stream *stream, const SiftArgs *args) {
    cuda_each<keep_item>(stream, args, args->queries);
}

const RankingOps ranking_cuda_ops = {RANKING_OPS(OP_ENTRY)};
