#include "app/run/row_estimate.h"

#include "app/model/histories.h"
#include "data/dataset/reader.h"
#include "embedding/admission.h"
#include "embedding/eviction.h"
#include "runtime/base/heartbeat.h"

enum { SKETCH_ENTRIES = 1 << 21, MEASURED_BATCHES = 8 };

typedef struct SketchEntry {
    uint64_t hash;
    uint32_t count; // 0: the entry is free
    bool met;       // by the run's steps, which may be fewer than an epoch, and within evict_after
} SketchEntry;

// Counts the keys whose hash starts with `level` zero bits: a uniform sample, halved when full.
typedef struct Sketch {
    SketchEntry *entries;
    uint64_t size, used;
    int level;
} Sketch;

static Sketch sketch_make(uint64_t at_least) {
    uint64_t size = 1024;
    while (size < at_least) {
        size *= 2;
    }
    return (Sketch){.entries = NEW(SketchEntry, size), .size = size};
}

static bool sketch_takes(const Sketch *sketch, uint64_t hash) {
    return hash <= UINT64_MAX >> sketch->level;
}

static SketchEntry *sketch_entry(Sketch *sketch, uint64_t hash) {
    uint64_t at = hash & (sketch->size - 1);
    while (sketch->entries[at].count && sketch->entries[at].hash != hash) {
        at = (at + 1) & (sketch->size - 1);
    }
    sketch->used += !sketch->entries[at].count;
    return &sketch->entries[at];
}

static void sketch_add(Sketch *sketch, uint64_t hash, bool met) {
    if (!sketch_takes(sketch, hash)) {
        return;
    }
    SketchEntry *entry = sketch_entry(sketch, hash);
    *entry = (SketchEntry){.hash = hash,
                           .count = entry->count + (entry->count < UINT32_MAX),
                           .met = entry->met || met};
    if (2 * sketch->used > sketch->size) {
        Sketch half = sketch_make(sketch->size);
        half.level = sketch->level + 1;
        for (uint64_t at = 0; at < sketch->size; at++) {
            if (sketch->entries[at].count && sketch_takes(&half, sketch->entries[at].hash)) {
                *sketch_entry(&half, sketch->entries[at].hash) = sketch->entries[at];
            }
        }
        memory_free(sketch->entries);
        *sketch = half;
    }
}

static double sketch_rows(const Sketch *sketch, int64_t min_count) {
    int64_t rows = 0;
    for (uint64_t at = 0; at < sketch->size; at++) {
        rows += sketch->entries[at].count >= min_count && sketch->entries[at].met;
    }
    return ldexp((double)rows, sketch->level);
}

typedef struct Counter {
    const EmbeddingSpec *spec;
    int sparse;       // the data's own; the buckets' ids follow them in the spec
    int bags;         // the data's, of which the spec has the first
    Sketch *sketches; // one for each table or, without `by_table`, for each engine
    bool by_table;
    int64_t steps_left; // with this batch's
    const int *queries; // as Layout has them
    int max_length;
    double *ids; // by engine, or NULL: gets the number of ids
} Counter;

static void count_id(const Counter *counter, int column, uint64_t id) {
    int number = counter->spec->column_table[column];
    const TableSpec *table = &counter->spec->tables[number];
    if (!table->has_padding || id != table->padding_id) {
        uint64_t hash = hash_pair((uint64_t)number, table->modulus ? id % table->modulus : id);
        bool met = counter->steps_left > 0 &&
                   (!table->evict_after || counter->steps_left <= table->evict_after);
        sketch_add(&counter->sketches[counter->by_table ? number : table->engine], hash, met);
    }
    if (counter->ids) {
        counter->ids[table->engine]++;
    }
}

static const int32_t *bag_of(const Counter *counter, const Rows *rows, int64_t row, int column) {
    return rows->bag_offsets + row * counter->bags + (column - counter->spec->singles);
}

static IdSpan newest_ids(const Counter *counter, const Rows *rows, int64_t row, int column) {
    const int32_t *bag = bag_of(counter, rows, row, column);
    return span_newest(spec_column_table(counter->spec, column), rows->bag_ids, bag[0], bag[1],
                       counter->max_length);
}

// Attention reads only the newest ids of a history.
static IdSpan ids_read(const Counter *counter, const Rows *rows, int64_t row, int column) {
    const int32_t *bag = bag_of(counter, rows, row, column);
    return counter->queries[column] < 0
               ? (IdSpan){.first = bag[0], .end = bag[1], .length = bag[1] - bag[0]}
               : newest_ids(counter, rows, row, column);
}

// Returns the number of ids in the first `count` rows.
static int64_t count_rows(const Counter *counter, const Rows *rows, int64_t count) {
    const EmbeddingSpec *spec = counter->spec;
    for (int64_t row = 0; row < count; row++) {
        for (int column = 0; column < counter->sparse; column++) {
            count_id(counter, column, rows->sparse[row * counter->sparse + column]);
        }
        for (int bag = 0; bag < spec->bags; bag++) {
            IdSpan span = ids_read(counter, rows, row, spec->singles + bag);
            for (int i = span.first; i < span.end; i++) {
                count_id(counter, spec->singles + bag, rows->bag_ids[i]);
            }
        }
    }
    return count * spec->singles + (spec->bags ? rows->bag_offsets[count * counter->bags] : 0);
}

static void measure_batch(Counter counter, const Rows *rows, int ranks, RowEstimate *estimate) {
    AUTO_SCOPE;
    int engines = counter.spec->engine_count;
    counter.sketches = NEW(Sketch, engines);
    counter.by_table = false;
    counter.ids = estimate->batch_ids;
    for (int e = 0; e < engines; e++) {
        counter.sketches[e] = sketch_make((uint64_t)MAX((1 << 17) / engines, 1 << 13));
    }
    count_rows(&counter, rows, divide_up(rows->count, ranks));
    for (int e = 0; e < engines; e++) {
        estimate->batch_keys[e] +=
            ldexp((double)counter.sketches[e].used, counter.sketches[e].level);
    }
    for (int bag = 0; bag < counter.spec->bags; bag++) {
        int column = counter.spec->singles + bag;
        bool is_history = spec_column_list(counter.spec, column) >= 0;
        int64_t tokens = 0, own = is_history ? divide_up(rows->count, ranks) : 0;
        for (int64_t row = 0; row < own; row++) {
            IdSpan span = newest_ids(&counter, rows, row, column);
            tokens += span.length;
            estimate->batch_older += span.first - bag_of(&counter, rows, row, column)[0];
        }
        estimate->batch_tokens = MAX(estimate->batch_tokens, tokens);
    }
    for (int column = counter.sparse; column < counter.spec->singles; column++) { // the buckets
        counter.ids[spec_column_table(counter.spec, column)->engine] +=
            (double)divide_up(rows->count, ranks);
    }
}

static double table_bound(const TableSpec *table) {
    double bound = table->rows > 0 ? (double)table->rows : INFINITY;
    return table->modulus ? fmin(bound, (double)table->modulus) : bound;
}

// Distinct keys grow as a power of the rows read. `factor` times as many rows are still to come.
static void extrapolate(const Counter *counter, const double *halfway, int64_t batches,
                        double factor, RowEstimate *estimate) {
    for (int table = 0; table < counter->spec->table_count; table++) {
        const TableSpec *spec = &counter->spec->tables[table];
        double seen = sketch_rows(&counter->sketches[table], spec->min_count);
        double half = halfway[table];
        double power = half > 0 ? fmin(fmax(log2(seen / half), 0), 1) : 1;
        double growth = spec->evict_after
                            ? fmin(factor, fmax((double)spec->evict_after / (double)batches, 1))
                            : factor;
        double rows = fmax(seen, fmin(seen * pow(growth, power), table_bound(spec)));
        double most = spec->max_rows ? (double)spec->max_rows : INFINITY;
        estimate->rows[spec->engine] += fmin(rows, most);
        double sweep = (double)eviction_sweep_steps(counter->spec, spec);
        double lingering = spec->evict_after ? sweep / (double)spec->evict_after : 0;
        estimate->peak_rows[spec->engine] += fmin(rows * (1 + lingering), most);
        const Sketch *sketch = &counter->sketches[table];
        double keys = ldexp((double)sketch->used, sketch->level);
        keys = fmax(keys, fmin(keys * pow(factor, fmin(power, 0.8)), table_bound(spec)));
        estimate->keys[spec->engine] += spec->min_count > 1 ? keys : 0;
        estimate->counted += fmin(fmax(keys - rows, 0), admission_most_counts(spec, rows));
        double firm = spec->rows > 0 && rows >= (double)spec->rows ? rows : seen;
        estimate->firm_rows[spec->engine] += spec->evict_after ? 0 : fmin(firm, most);
    }
}

RowEstimate row_estimate_take(const Config *config, const Layout *layout, Dataset *train,
                              int64_t steps, int ranks, int64_t most_ids) {
    const EmbeddingSpec *spec = &layout->embedding;
    int engines = spec->engine_count;
    RowEstimate estimate = {.rows = NEW(double, engines),
                            .peak_rows = NEW(double, engines),
                            .firm_rows = NEW(double, engines),
                            .keys = NEW(double, engines),
                            .batch_ids = NEW(double, engines),
                            .batch_keys = NEW(double, engines)};
    AUTO_SCOPE;
    const Schema *schema = dataset_schema(train);
    Transform plain = {.rule = DENSE_NONE, .columns = schema->dense.count};
    Reader *reader = reader_open(&(ReaderSpec){.dataset = train,
                                               .transform = &plain,
                                               .batch_size = config->train.batch_size,
                                               .ranks = 1,
                                               .shuffle = config->train.shuffle,
                                               .seed = config->train.seed,
                                               .held = 1});
    Counter counter = {.spec = spec,
                       .sparse = schema->sparse.count,
                       .bags = schema->bags.count,
                       .sketches = NEW(Sketch, spec->table_count),
                       .by_table = true,
                       .queries = layout->queries,
                       .max_length = config->model.max_length};
    for (int table = 0; table < spec->table_count; table++) {
        counter.sketches[table] = sketch_make((uint64_t)(SKETCH_ENTRIES / 2 / spec->table_count));
    }
    int64_t epoch = reader_epoch_batches(reader);
    bool all_rows = config_ranks_items(config); // which are made before the first step
    int64_t needed = spec->min_count > 1 || all_rows ? epoch : MIN(MAX(steps, 1), epoch),
            batches = needed;
    int64_t measured = MAX(MIN(needed - 1, MEASURED_BATCHES), 1); // the last may be short
    double *halfway = NEW(double, spec->table_count);
    reader_start(reader, 0, needed);
    for (int64_t done = 0; done < batches; done++) {
        const Rows *rows = &reader_next(reader)->rows;
        counter.steps_left = all_rows ? 1 : MIN(steps, batches) - done;
        int64_t ids = count_rows(&counter, rows, rows->count);
        if (done == 0) {
            batches = MIN(needed, MAX(most_ids / MAX(ids, 1) / 2 * 2, MEASURED_BATCHES));
        }
        if (done < measured) {
            measure_batch(counter, rows, ranks, &estimate);
        }
        for (int table = 0; done + 1 == batches / 2 && table < spec->table_count; table++) {
            halfway[table] = sketch_rows(&counter.sketches[table], spec->tables[table].min_count);
        }
        heartbeat_tick();
    }
    reader_close(reader);
    extrapolate(&counter, halfway, batches, (double)needed / (double)batches, &estimate);
    for (int column = counter.sparse; column < spec->singles; column++) {
        int engine = spec_column_table(spec, column)->engine;
        estimate.rows[engine] += config->data.buckets;
        estimate.peak_rows[engine] += config->data.buckets;
        estimate.batch_keys[engine] += (double)measured * config->data.buckets;
    }
    for (int e = 0; e < engines; e++) {
        estimate.batch_ids[e] /= (double)measured;
        estimate.batch_keys[e] =
            fmin(estimate.batch_keys[e] / (double)measured, estimate.batch_ids[e]);
    }
    estimate.batch_older /= (double)measured;
    if (config_ranks_items(config)) { // a step has its tokens, their next items and the candidates
        double candidates = fmin(model_candidates(&config->model), estimate.rows[0]);
        estimate.batch_ids[0] = 2 * (double)estimate.batch_tokens + candidates;
        estimate.batch_keys[0] = fmin(estimate.batch_keys[0] + candidates, estimate.rows[0]);
        estimate.batch_older = 0;
    }
    estimate.complete = batches == needed;
    return estimate;
}

double *row_estimate_bound(const Layout *layout, double samples) {
    const EmbeddingSpec *spec = &layout->embedding;
    double *rows = NEW(double, spec->engine_count);
    for (int column = 0; column < spec->singles + spec->bags; column++) {
        const TableSpec *table = spec_column_table(spec, column);
        double ids = column < spec->singles ? samples : INFINITY;
        rows[table->engine] += fmin(table->max_rows ? fmin(ids, (double)table->max_rows) : ids,
                                    table->modulus ? (double)table->modulus : INFINITY);
    }
    return rows;
}

int64_t run_step_count(const Config *config, const Dataset *train) {
    const TrainConfig *keys = &config->train;
    return keys->steps >= 0 ? keys->steps
                            : keys->epochs * divide_up(dataset_rows(train), keys->batch_size);
}
