// The first pass cuts the rows into runs that fit in memory, and writes each in a random order. The
// second makes as many blocks, each from its share of every run, and permutes those again. A row
// can so end up anywhere, and every block draws evenly on the whole data set.
#include "data/write/shuffle.h"

#include "data/dataset/order.h"
#include "data/write/writer.h"
#include "runtime/base/files.h"
#include "runtime/base/log.h"
#include "runtime/base/random.h"

typedef struct Shuffle {
    const ShuffleSpec *spec;
    const Schema *schema;
    Rows held;
    int32_t *picks;
    uint64_t permutations; // so far
    RowSink runs;
    int64_t *run_starts; // [run_count + 1]
    int run_count;
} Shuffle;

static size_t held_bytes(const Shuffle *shuffle) {
    const Rows *held = &shuffle->held;
    return (size_t)held->count * (rows_fixed_bytes(shuffle->schema) + sizeof(size_t)) +
           (size_t)rows_bag_start(held, shuffle->schema, held->count) * sizeof(uint64_t) +
           held->row_id_text.length;
}

static void read_permuted(void *context, int64_t first, int64_t count, Rows *rows) {
    const Shuffle *shuffle = context;
    rows_restart(rows, shuffle->schema, count);
    rows_gather(rows, &shuffle->held, shuffle->schema, shuffle->picks + first, count);
}

static void empty_into(Shuffle *shuffle, const RowSink *sink) {
    int64_t count = shuffle->held.count;
    uint64_t seed = random_seed_for(shuffle->spec->seed, "shuffle on disk");
    shuffle->picks = memory_resize(shuffle->picks, (size_t)count, sizeof(int32_t));
    order_permutation(shuffle->picks, count, hash_pair(seed, shuffle->permutations++));
    RowSupply supply = {.rows = count,
                        .piece_rows =
                            sink_piece_rows((double)held_bytes(shuffle) / (double)MAX(count, 1)),
                        .read = read_permuted,
                        .context = shuffle};
    sink_fill(sink, &supply, shuffle->spec->threads);
    rows_restart(&shuffle->held, shuffle->schema, 0);
}

static void end_run(Shuffle *shuffle) {
    int run = shuffle->run_count++;
    shuffle->run_starts = memory_resize(shuffle->run_starts, (size_t)run + 2, sizeof(int64_t));
    shuffle->run_starts[run + 1] = shuffle->run_starts[run] + shuffle->held.count;
    empty_into(shuffle, &shuffle->runs);
}

static void take(void *context, const Rows *rows, UNUSED const PackedRows *packed) {
    Shuffle *shuffle = context;
    for (int64_t first = 0; first < rows->count; first += 64) {
        if (held_bytes(shuffle) >= shuffle->spec->bytes) {
            end_run(shuffle);
        }
        rows_append(&shuffle->held, rows, shuffle->schema, first, MIN(64, rows->count - first));
    }
}

static void deal_blocks(Shuffle *shuffle, Dataset *runs, const RowSink *sink) {
    enum { STEP = 4096 };
    int blocks = shuffle->run_count;
    Rows part = {0};
    for (int block = 0; block < blocks; block++) {
        for (int run = 0; run < blocks; run++) {
            int64_t start = shuffle->run_starts[run], rows = shuffle->run_starts[run + 1] - start;
            int share = (block + run) % blocks; // spreads the larger shares over all blocks
            int64_t end = share_begin(rows, share + 1, blocks);
            for (int64_t at = share_begin(rows, share, blocks); at < end; at += STEP) {
                dataset_read(runs, start + at, MIN(STEP, end - at), &part);
                rows_append(&shuffle->held, &part, shuffle->schema, 0, part.count);
            }
        }
        empty_into(shuffle, sink);
        if (log_progress_due()) {
            log_progress("shuffling: %.0f%%", 100.0 * (block + 1) / blocks);
        }
    }
}

void shuffle_dataset(Dataset *dataset, const RowSink *sink, const ShuffleSpec *spec) {
    AUTO_SCOPE;
    Writer *writer = writer_open(spec->scratch, dataset_schema(dataset));
    Shuffle shuffle = {.spec = spec,
                       .schema = dataset_schema(dataset),
                       .runs = writer_sink(writer),
                       .run_starts = NEW(int64_t, 1)};
    RowSink gather = sink_of(take, &shuffle);
    sink->expect(sink->context, dataset_rows(dataset));
    shuffle.runs.expect(writer, dataset_rows(dataset));
    sink_fill_from_dataset(&gather, dataset, spec->threads);
    if (shuffle.run_count == 0) { // all rows fit in memory
        empty_into(&shuffle, sink);
    } else {
        end_run(&shuffle);
    }
    writer_finish(writer);
    Dataset *runs = dataset_open(spec->scratch);
    file_remove(spec->scratch);
    deal_blocks(&shuffle, runs, sink);
}
