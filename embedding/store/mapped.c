#include "embedding/store/mapped.h"

#include "embedding/ops/cpu/cpu.h"
#include "embedding/ops/kernels/index.h"
#include "embedding/ops/kernels/vectors.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/memory.h"
#include "runtime/base/thread_loop.h"
#include "runtime/base/vector.h"

enum { BLOCK_ROWS = MAPPED_BLOCK_ROWS, AHEAD = 16, PART = 256 };

// Enters a table's keys under the row numbers from `first` on. False if one was there already.
static bool enter_table(Store *store, int table, const TableRows *rows, int32_t first, int rank,
                        int ranks) {
    Index index = store->index;
    for (int64_t i = 0; i < rows->count; i++) {
        Key key = {.id = rows->ids[i], .table = table};
        Key later = {.id = rows->ids[MIN(i + AHEAD, rows->count - 1)], .table = table};
        __builtin_prefetch(&index.entries[key_hash(later, HASH_INDEX, index.size)], 1);
        if ((int)key_hash(key, HASH_OWNER, (uint32_t)ranks) != rank) {
            continue;
        }
        if (index_find(index, key) != ROW_NONE) {
            return false;
        }
        index_claim(index, key, first + (int32_t)i);
    }
    return true;
}

static int64_t count_owned(const TableRows *rows, int table, int rank, int ranks) {
    int64_t owned = ranks == 1 ? rows->count : 0;
    for (int64_t i = 0; ranks > 1 && i < rows->count; i++) {
        Key key = {.id = rows->ids[i], .table = table};
        owned += (int)key_hash(key, HASH_OWNER, (uint32_t)ranks) == rank;
    }
    return owned;
}

int store_map(Store *store, const TableRows *tables, int count, int rank, int ranks) {
    REQUIRE(store->ops == &embedding_cpu_ops && !store->cache);
    int64_t first = round_up(store->rare_rows, BLOCK_ROWS), end = first, owned = 0;
    for (int t = 0; t < count; t++) {
        end += round_up(tables[t].count, BLOCK_ROWS);
        owned += count_owned(&tables[t], t, rank, ranks);
    }
    if (end > STORE_MAX_ROWS) {
        fail(EXIT_ERROR, "the tables of one width may have %d rows together", STORE_MAX_ROWS);
    }
    device_free(store->index.entries);
    store->index.size = (uint32_t)store_index_size(owned);
    store->index.entries =
        device_alloc(store->device, MEMORY_DEVICE, store->index.size * sizeof(Entry), "the index");
    Mapped *mapped = store->mapped = NEW(Mapped, 1);
    *mapped = (Mapped){.weights = NEW(const char *, end / BLOCK_ROWS),
                       .scales = NEW(const float *, end / BLOCK_ROWS),
                       .offsets = NEW(const float *, end / BLOCK_ROWS),
                       .first_own = (int32_t)end,
                       .end = (int32_t)end,
                       .unused = NEW(int32_t, 0),
                       .keys = owned};
    for (int t = 0; t < count; t++) {
        for (int64_t row = 0; row < tables[t].count; row += BLOCK_ROWS) {
            int64_t block = (first + row) / BLOCK_ROWS;
            mapped->weights[block] = tables[t].weights + (size_t)row * mapped_row_bytes(store);
            mapped->scales[block] = tables[t].scales ? tables[t].scales + row : NULL;
            mapped->offsets[block] = tables[t].offsets ? tables[t].offsets + row : NULL;
        }
        if (!enter_table(store, t, &tables[t], (int32_t)first, rank, ranks)) {
            return t;
        }
        first += round_up(tables[t].count, BLOCK_ROWS);
        heartbeat_tick();
    }
    return -1;
}

// NULL for a key without a row. The rare rows are the store's own.
PORTABLE const char *row_at(const Store *store, size_t bytes, int32_t row) {
    if (row < store->rare_rows) {
        return row < 0 ? NULL : store->rows->base + (ptrdiff_t)row * store->format.bytes;
    }
    return store->mapped->weights[(uint32_t)row / BLOCK_ROWS] + (uint32_t)row % BLOCK_ROWS * bytes;
}

// Eight values of a row, which are zero past its end.
PORTABLE Float8 load_row(const char *row, Type type, int column, int dim) {
    if (row && column + 8 <= dim) {
        return float8_load(row, type, (size_t)column);
    }
    Float8 values = float8_zero();
    for (int i = column; row && i < dim; i++) {
        values.v[i - column] = typed_load(row, type, (size_t)i);
    }
    return values;
}

// The row at index[i], while a later one is fetched.
PORTABLE const char *next_row(const Store *store, size_t bytes, const int32_t *index, int i,
                              int end) {
    const char *later = i + AHEAD < end ? row_at(store, bytes, index[i + AHEAD]) : NULL;
    prefetch_bytes(later, later ? (int)bytes + 60 : 0); // a row need not begin a cache line
    return row_at(store, bytes, index[i]);
}

VECTORISED static void gather_part(const Store *store, GatherArgs args, int first, int end) {
    size_t bytes = mapped_row_bytes(store);
    Type type = store->row_type;
    for (int i = first; i < end; i++) {
        const char *row = next_row(store, bytes, args.index, i, *args.count);
        for (int column = 0; column < args.shape.stride; column += 8) {
            float8_store(vector_at(args.to, i), args.to.type, (size_t)column,
                         load_row(row, type, column, args.shape.dim));
        }
    }
}

// Sets or `adds` to values[dim] the row at index[i], while a later one is fetched.
PORTABLE void widen_row(const Store *store, const int32_t *index, int i, int end,
                        float *restrict values, bool adds) {
    const Mapped *mapped = store->mapped;
    uint32_t dim = (uint32_t)store->format.shape.dim, row = (uint32_t)index[i];
    if (i + AHEAD < end && index[i + AHEAD] >= store->rare_rows) {
        uint32_t later = (uint32_t)index[i + AHEAD];
        __builtin_prefetch(mapped->scales[later / BLOCK_ROWS] + later % BLOCK_ROWS);
        __builtin_prefetch(mapped->offsets[later / BLOCK_ROWS] + later % BLOCK_ROWS);
        prefetch_bytes(row_at(store, dim, (int32_t)later), (int)dim + 63);
    }
    if (index[i] < store->rare_rows) {
        const float *rare = index[i] < 0 ? NULL : (const float *)vector_at(store->rare, row);
        for (uint32_t c = 0; c < dim; c++) {
            float value = rare ? rare[c] : 0;
            values[c] = adds ? values[c] + value : value;
        }
        return;
    }
    const int8_t *bytes = (const int8_t *)row_at(store, dim, index[i]);
    float scale = mapped->scales[row / BLOCK_ROWS][row % BLOCK_ROWS];
    float offset = mapped->offsets[row / BLOCK_ROWS][row % BLOCK_ROWS];
#pragma omp simd simdlen(16)
    for (size_t c = 0; c < dim; c++) {
        float value = fmaf((float)bytes[c], scale, offset);
        values[c] = adds ? values[c] + value : value;
    }
}

VECTORISED_WITH_FMA static void gather_int8_part(const Store *store, GatherArgs args, int first,
                                                 int end) {
    float values[EMBEDDING_MAX_DIM];
    memset(values, 0, (size_t)args.shape.stride * sizeof *values);
    for (int i = first; i < end; i++) {
        widen_row(store, args.index, i, *args.count, values, false);
        for (size_t column = 0; column < (size_t)args.shape.stride; column += 8) {
            float8_store(vector_at(args.to, i), args.to.type, column,
                         float8_load(values, TYPE_F32, column));
        }
    }
}

void mapped_gather(const Store *store, const GatherArgs *args) {
    int count = *args->count;
    THREADS_IF(
        count > 4 * PART, for (int first = 0; first < count; first += PART) {
            (store->row_type == TYPE_I8 ? gather_int8_part : gather_part)(store, *args, first,
                                                                          MIN(first + PART, count));
        })
}

VECTORISED static void pool_part(const Store *store, PoolArgs args, int first, int end) {
    size_t bytes = mapped_row_bytes(store);
    int dim = store->format.shape.dim, groups = args.stride / 8;
    Float8 sums[EMBEDDING_MAX_DIM / 8];
    for (int bag = first; bag < end; bag++) {
        memset(sums, 0, (size_t)groups * sizeof *sums);
        for (int i = args.offsets[bag]; i < args.offsets[bag + 1]; i++) {
            const char *row = next_row(store, bytes, args.index, i, args.offsets[end]);
            for (int g = 0; row && g < groups; g++) {
                sums[g] = float8_add_scaled(sums[g], 1, load_row(row, store->row_type, 8 * g, dim));
            }
        }
        for (int g = 0; g < groups; g++) {
            float8_store(bag_vector(&args, bag), args.to.type, 8 * (size_t)g,
                         float8_add_scaled(float8_zero(), bag_scale(&args, bag), sums[g]));
        }
    }
}

VECTORISED_WITH_FMA static void pool_int8_part(const Store *store, PoolArgs args, int first,
                                               int end) {
    float sums[EMBEDDING_MAX_DIM];
    for (int bag = first; bag < end; bag++) {
        memset(sums, 0, (size_t)args.stride * sizeof *sums);
        for (int i = args.offsets[bag]; i < args.offsets[bag + 1]; i++) {
            widen_row(store, args.index, i, args.offsets[end], sums, true);
        }
        store_vector(bag_vector(&args, bag), args.to.type, sums, bag_scale(&args, bag),
                     args.stride);
    }
}

void mapped_pool(const Store *store, const PoolArgs *args) {
    int count = args->samples * args->bags;
    THREADS_IF(
        count > PART, for (int first = 0; first < count; first += PART) {
            (store->row_type == TYPE_I8 ? pool_int8_part : pool_part)(store, *args, first,
                                                                      MIN(first + PART, count));
        })
}
