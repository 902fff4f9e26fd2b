#include "embedding/store/mapped.h"

#include "embedding/ops/kernels/index.h"
#include "embedding/ops/kernels/vectors.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/memory.h"
#include "runtime/base/thread_loop.h"
#include "runtime/base/vector.h"

// Each table's row numbers begin a block of their own, so that one look into Store.blocks gives a
// row's address.
enum { BLOCK_ROWS = 1024, AHEAD = 16, PART = 256 };

static size_t row_bytes(const Store *store) {
    return (size_t)store->format.shape.dim * type_size(store->row_type);
}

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
    store->blocks = NEW(const char *, end / BLOCK_ROWS + 1);
    for (int t = 0; t < count; t++) {
        for (int64_t row = 0; row < tables[t].count; row += BLOCK_ROWS) {
            store->blocks[(first + row) / BLOCK_ROWS] =
                tables[t].weights + (size_t)row * row_bytes(store);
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
    return store->blocks[(uint32_t)row / BLOCK_ROWS] + (uint32_t)row % BLOCK_ROWS * bytes;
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
    size_t bytes = row_bytes(store);
    Type type = store->row_type;
    for (int i = first; i < end; i++) {
        const char *row = next_row(store, bytes, args.index, i, *args.count);
        for (int column = 0; column < args.shape.stride; column += 8) {
            float8_store(vector_at(args.to, i), args.to.type, (size_t)column,
                         load_row(row, type, column, args.shape.dim));
        }
    }
}

void mapped_gather(const Store *store, const GatherArgs *args) {
    int count = *args->count;
    THREADS_IF(
        count > 4 * PART, for (int first = 0; first < count; first += PART) {
            gather_part(store, *args, first, MIN(first + PART, count));
        })
}

VECTORISED static void pool_part(const Store *store, PoolArgs args, int first, int end) {
    size_t bytes = row_bytes(store);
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

void mapped_pool(const Store *store, const PoolArgs *args) {
    int count = args->samples * args->bags;
    THREADS_IF(
        count > PART, for (int first = 0; first < count; first += PART) {
            pool_part(store, *args, first, MIN(first + PART, count));
        })
}
