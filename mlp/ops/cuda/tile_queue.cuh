// Deals the tiles of a chain of products to the clusters of one kernel. A cluster draws the next
// ticket shortly before it needs a tile, and starts on it once the product before has finished
// those rows. A tile waits only for smaller tickets, which running clusters hold, so the kernel
// ends however few of its clusters find room. Who computes a tile has no bearing on its bits.
#pragma once

#include "mlp/ops/cuda/cuda.cuh"
#include "mlp/ops/cuda/tiles.cuh"

// After a cluster's last tile comes one whose product is -1.
struct __align__(16) ChainTile {
    int product, row, column; // the row is the cluster's
};

// Tickets go product by product, and within one row by row.
struct TileOrder {
    // The stream's counters are that of the tickets and, from another line of the cache on, one for
    // every BLOCK_ROWS rows.
    static constexpr int FIRST_OF_ROWS = 32,
                         MOST_ROWS = (STREAM_COUNTERS - FIRST_OF_ROWS) * BLOCK_ROWS;

    int products, columns, down;   // a tile's columns, and the tiles in a column
    int earlier[MOST_CHAINED + 1]; // the tiles in a row of the products before each
    uint32_t *counters;

    static TileOrder of(const MatmulChainArgs *args, int columns, const Stream *stream) {
        TileOrder order = {args->count,
                           columns,
                           int(divide_up(args->products[0].m, TILE_ROWS)),
                           {},
                           stream->counters};
        for (int i = 0; i < args->count; i++) {
            order.earlier[i + 1] = order.earlier[i] + divide_up(args->products[i].n, columns);
        }
        return order;
    }

    __host__ __device__ int tiles() const {
        return down * earlier[products];
    }

    __device__ ChainTile tile(int ticket) const {
        for (int i = 0; i < products; i++) {
            unsigned own = ticket - down * earlier[i], across = earlier[i + 1] - earlier[i];
            if (own < down * across) {
                return {i, int(own / across) * TILE_ROWS, int(own % across) * columns};
            }
        }
        return {-1};
    }

    // Counts the reports on this block's rows of a tile, over all products.
    __device__ uint32_t *reports(ChainTile of) const {
        return counters + FIRST_OF_ROWS + of.row / BLOCK_ROWS + blockIdx.x % 2;
    }
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

// A block's tiles, in 640 bytes of shared memory. No warp is as many as SLOTS tiles behind the
// loader of either block, since each waits for the next within a tile or the ring's stages.
template <int REPORTERS> struct TileQueue {
    static constexpr int SLOTS = 16;

    uint32_t shared;

    __device__ ChainTile *tile(int i) const {
        return static_cast<ChainTile *>(__cvta_shared_to_generic(shared)) + i % SLOTS;
    }
    __device__ uint32_t ticket(int i) const { // that the first block sends the second
        return shared + SLOTS * 16 + i % SLOTS * 8;
    }
    __device__ uint32_t barrier(int number) const {
        return shared + SLOTS * 24 + number * 8;
    }
    __device__ uint32_t tile_dealt(int i) const {
        return barrier(i % SLOTS);
    }
    __device__ uint32_t ticket_sent(int i) const {
        return barrier(SLOTS + i % SLOTS);
    }

    // By all threads, before the ring opens.
    __device__ void open() const {
        if (threadIdx.x < 2 * SLOTS) {
            barrier_init(barrier(threadIdx.x), 1);
            fence_barriers();
        }
    }

    // Calls visit(tile, its number in this cluster).
    template <typename Visit> __device__ __forceinline__ void each(Visit visit) const {
        for (int i = 0;; i++) {
            barrier_wait(tile_dealt(i), i / SLOTS & 1);
            ChainTile next = *tile(i);
            if (next.product < 0) {
                return;
            }
            visit(next, i);
        }
    }

    // The loader of each block calls these two for each tile, the second a little later, and passes
    // on the first's result. Each cluster draws one ticket too many, and the last of those leaves
    // the counter at zero. A single product's tiles simply go round the clusters.
    __device__ int draw(const TileOrder &order, int i) const {
        if (order.products == 1) {
            return blockIdx.x / 2 + i * (gridDim.x / 2);
        }
        if (blockIdx.x % 2) {
            barrier_expect(ticket_sent(i), sizeof(int));
            return -1;
        }
        uint32_t drawn = atomicInc(order.counters, order.tiles() + gridDim.x / 2 - 1);
        word_send(ticket(i), drawn, ticket_sent(i), 1);
        return drawn;
    }

    __device__ ChainTile deal(const TileOrder &order, int i, int drawn) const {
        if (drawn < 0) {
            barrier_wait(ticket_sent(i), i / SLOTS & 1);
            drawn = *static_cast<int *>(__cvta_shared_to_generic(ticket(i)));
        }
        ChainTile next = *tile(i) = order.tile(drawn);
        if (next.product > 0) {
            while (load_acquire(order.reports(next)) < REPORTERS * order.earlier[next.product]) {
            }
            fence_global_for_copies();
        }
        barrier_arrive(tile_dealt(i));
        return next;
    }

    // By each warp that stores a part of the tile. The rows' last report leaves their counter at
    // zero.
    static __device__ void report(const TileOrder &order, ChainTile done) {
        uint32_t last = REPORTERS * order.earlier[order.products] - 1;
        __syncwarp();
        if (threadIdx.x % 32 == 0 && done.product + 1 < order.products) {
            count_release(order.reports(done), last);
        } else if (threadIdx.x % 32 == 0 && order.products > 1) {
            atomicInc(order.reports(done), last);
        }
    }
};

#endif
