// The biases and the causal mask of a tile of scores in registers, and the biases' gradients.
#pragma once

#include "mlp/ops/cuda/attention.cuh"
#include "mlp/ops/cuda/attention_products.cuh"

// A thread's, as its warp meets the other tokens' tiles in order. Tokens past the sequence's end
// get some finite bias, and their rows of zeros keep it from any result.
template <AttentionPass PASS, bool TIMED> struct TileBiases {
    static constexpr float MASKED = -1e38F; // at which SiLU and its slope are zero

    int row;                                  // the token of the thread's first score
    uint32_t buckets[THREAD_SCORES / 4] = {}; // a byte for each score
    TimeRun run;
    float last_scores[2] = {}, last_sums[2] = {}; // what diagonals carry into the next tile

    static __device__ int row_step(int score) {
        return score / 2 % 2 * 8;
    }
    static __device__ int column_step(int score) {
        return score / 4 * 8 + score % 2;
    }

    // Gives the scores the values that their product is added to.
    __device__ __forceinline__ void start(Scores &scores, const AttentionArgs &args, HeadTile tile,
                                          int other) {
        int column = other + threadIdx.x % 4 * 2;
        auto distance = [&](int s) {
            int apart = row - column + (row_step(s) - column_step(s));
            return PASS == PASS_KEYS ? -apart : apart;
        };
        if (args.distance_bias) {
#pragma unroll
            for (int s = 0; s < THREAD_SCORES; s++) {
                scores[s] = args.distance_bias[min(unsigned(distance(s)), args.length - 1U)];
            }
        } else {
#pragma unroll
            for (float &score : scores) {
                score = 0;
            }
        }
        if (TIMED) {
            add_times(scores, args, tile, column);
        }
        if (row / TOKENS == other / TOKENS) {
#pragma unroll
            for (int s = 0; s < THREAD_SCORES; s++) {
                scores[s] = distance(s) < 0 ? MASKED : scores[s];
            }
        }
    }

    __device__ __forceinline__ void add_times(Scores &scores, const AttentionArgs &args,
                                              HeadTile tile, int column) {
#pragma unroll
        for (int s = 0; s < THREAD_SCORES; s++) {
            int ours = tile.first + min(row + row_step(s), tile.count - 1);
            int theirs = tile.first + min(column + column_step(s), tile.count - 1);
            int bucket = PASS == PASS_KEYS ? time_bucket(args.next_times[theirs], args.times[ours])
                                           : time_bucket(args.next_times[ours], args.times[theirs]);
            scores[s] += args.time_bias[bucket];
            buckets[s / 4] = (s % 4 ? buckets[s / 4] : 0) | bucket << s % 4 * 8;
        }
    }

    __device__ __forceinline__ void add_gradients(const Scores &slopes, const AttentionArgs &args,
                                                  int other) {
        if (args.distance_bias) {
            sum_diagonals(slopes, args, other);
        }
        if (TIMED) {
#pragma unroll
            for (int i = 0; i < THREAD_SCORES; i++) {
                int s = i % 16 / 2 * 4 + i / 16 * 2 + i % 2; // a row at a time
                run.add(args, buckets[s / 4] >> s % 4 * 8 & 255, slopes[s]);
            }
        }
    }

    // The warp's scores are blocks of 8 x 8. Those on a diagonal of blocks are added in each lane.
    // Turning column c of such a sum up by c rows then brings each distance into one row, where
    // what wraps around comes from the sum before. A tile completes 64 distances, and the last
    // leaves only negative ones.
    __device__ __forceinline__ void sum_diagonals(const Scores &slopes, const AttentionArgs &args,
                                                  int other) {
        int g = threadIdx.x % 32 / 4, q = threadIdx.x % 4;
        float kept = 0;
#pragma unroll
        for (int n = 0; n < TOKENS / 8; n++) {
            float total = 0;
#pragma unroll
            for (int e = 0; e < 2; e++) {
                int c = 2 * q + e;
                float sum = last_scores[e] + slopes[4 * n + 2 + e];
                total += __shfl_sync(~0U, g < c ? last_sums[e] : sum, (g + c) % 8 * 4 + q);
                last_scores[e] = slopes[4 * n + e];
                last_sums[e] = sum;
            }
            total += __shfl_xor_sync(~0U, total, 1);
            total += __shfl_xor_sync(~0U, total, 2);
            kept = n % 4 == q ? total : kept;
            int distance = row + 8 - other - 8 * (n / 4 * 4 + q);
            if (n % 4 == 3 && distance >= 0 && distance < args.length) {
                bias_sum_add(&args, distance, kept);
            }
        }
    }
};
