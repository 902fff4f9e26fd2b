// The ranking's formulas, for the host and every device.
#pragma once

#include "app/ranking/ops/ops.h"

PORTABLE bool ranks_before(Ranked a, Ranked b) {
    return !isnan(a.score) &&
           (isnan(b.score) || a.score > b.score || (a.score == b.score && a.id < b.id));
}

// The product of two floats is exact in a double, so every device gets the same bits.
PORTABLE double ordered_dot(const float *a, const float *b, int stride) {
    double sums[8] = {0}, sum = 0;
    for (int column = 0; column < stride; column += 8) {
        for (int i = 0; i < 8; i++) {
            sums[i] += (double)a[column + i] * (double)b[column + i];
        }
    }
    for (int i = 0; i < 8; i++) {
        sum += sums[i];
    }
    return sum;
}

PORTABLE void unit_length_item(const UnitLengthArgs *args, int64_t item) {
    float *vector = args->vectors + item * args->stride;
    double length = sqrt(ordered_dot(vector, vector, args->stride));
    float factor = (float)(1 / (length < LEAST_LENGTH ? LEAST_LENGTH : length));
    for (int i = 0; i < args->stride; i++) {
        vector[i] *= factor;
    }
}

PORTABLE bool list_has(IdLists lists, int64_t query, uint64_t id) {
    int64_t first = lists.starts ? lists.starts[query] : 0;
    int64_t end = lists.starts ? lists.starts[query + 1] : 0, found = 0;
    while (end - first > LONGEST_UNSORTED) {
        int64_t middle = first + (end - first) / 2;
        bool above = lists.ids[middle] > id;
        first = above ? first : middle;
        end = above ? middle : end;
    }
    for (int64_t i = first; i < end; i++) {
        found += lists.ids[i] == id;
    }
    return found > 0;
}

PORTABLE Ranked sifted(const SiftArgs *args, int64_t item, float score) {
    Ranked ranked = {args->ids ? args->ids[item] : args->first_id + (uint64_t)item,
                     isnan(score) ? INFINITY : score};
    return ranked;
}

// The number of the lowest bit that is set.
PORTABLE int lowest_bit(uint32_t bits) {
#ifdef __CUDA_ARCH__
    return __ffs((int)bits) - 1;
#else
    return __builtin_ctz(bits);
#endif
}

PORTABLE uint32_t not_below(const float *scores, int count, float least) {
    uint32_t bits = 0;
    for (int i = 0; i < count; i++) {
        bits |= (scores[i] < least ? 0U : 1U) << i;
    }
    return bits;
}

PORTABLE void sift_block(const SiftArgs *args, int64_t query, int64_t block) {
    int64_t first = block * SIFT_BLOCK;
    float *scores = args->scores + query * args->pitch + first;
    float error = args->errors ? args->errors[query] : 0;
    Ranked last = args->best[query * args->k];
    float least = (float)last.score - error;
    uint32_t marks = 0, near = first + SIFT_BLOCK <= args->items
                                   ? not_below(scores, SIFT_BLOCK, least)
                                   : not_below(scores, (int)(args->items - first), least);
    for (; near; near &= near - 1) {
        int i = lowest_bit(near);
        Ranked at_most = sifted(args, first + i, scores[i] + error);
        if (!ranks_before(at_most, last) || list_has(args->left_out, query, at_most.id)) {
            continue;
        }
        if (args->query_vectors) {
            scores[i] =
                (float)ordered_dot(args->query_vectors + query * args->stride,
                                   args->item_vectors + (first + i) * args->stride, args->stride);
        }
        marks |= (uint32_t)ranks_before(sifted(args, first + i, scores[i]), last) << i;
    }
    args->marks[query * sift_blocks(args->items) + block] = marks;
}

PORTABLE void sift_item(const SiftArgs *args, int64_t i) {
    sift_block(args, i / sift_blocks(args->items), i % sift_blocks(args->items));
}

PORTABLE void replace_last(Ranked *heap, int count, Ranked ranked) {
    int at = 0;
    for (int child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && ranks_before(heap[child], heap[child + 1]);
        if (!ranks_before(ranked, heap[child])) {
            break;
        }
        heap[at] = heap[child];
    }
    heap[at] = ranked;
}

PORTABLE void keep_item(const SiftArgs *args, int64_t query) {
    int64_t blocks = sift_blocks(args->items);
    Ranked *heap = args->best + query * args->k;
    for (int64_t block = 0; block < blocks; block++) {
        for (uint32_t marks = args->marks[query * blocks + block]; marks; marks &= marks - 1) {
            int64_t item = block * SIFT_BLOCK + lowest_bit(marks);
            Ranked ranked = sifted(args, item, args->scores[query * args->pitch + item]);
            if (ranks_before(ranked, heap[0])) {
                replace_last(heap, args->k, ranked);
            }
        }
    }
}
