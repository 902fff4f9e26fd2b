#include "app/run/scored_rows.h"

#include "runtime/base/heartbeat.h"
#include "runtime/base/parallel.h"
#include "runtime/base/random.h"

#include <omp.h>

// Which rows are read depends on their number alone, and not on their size.
enum { BLOCK_ROWS = 1024, MOST_BLOCKS = 1024, PATTERN_BLOCKS = 64, LEAST_PATTERNS = 16 };

static uint64_t bits_of(float value) {
    return isnan(value) ? UINT64_MAX : float_bits(value == 0 ? 0 : value);
}

// A model over items has a row's last item for its label.
static uint64_t label_of(const Config *config, const Schema *schema, const Rows *rows, int64_t row,
                         int task) {
    if (!config_ranks_items(config)) {
        return bits_of(rows->labels[row * schema->label_count + config->tasks[task].label]);
    }
    const int32_t *offsets = rows->bag_offsets + row * schema->bags.count;
    return offsets[1] > offsets[0] ? rows->bag_ids[offsets[1] - 1] : 0;
}

// Of the dense columns, then the sparse ones, then the bags.
static uint64_t cell_hash(const Schema *schema, const Rows *rows, int64_t row, int column) {
    if (column < schema->dense.count) {
        return bits_of(rows->dense[row * schema->dense.count + column]);
    }
    column -= schema->dense.count;
    if (column < schema->sparse.count) {
        return rows->sparse[row * schema->sparse.count + column];
    }
    const int32_t *offsets =
        rows->bag_offsets + row * schema->bags.count + (column - schema->sparse.count);
    uint64_t hash = 0;
    for (int32_t i = offsets[0]; i < offsets[1]; i++) {
        hash = hash_pair(hash, rows->bag_ids[i]);
    }
    return hash;
}

// A stretch of equal labels is known by its length and by the step to the next label. Sorted and
// periodic labels have few patterns of three such stretches.
typedef struct Patterns {
    uint64_t label, length, earlier[2];
    uint64_t seen; // a bit for each pattern, by its hash
} Patterns;

static void add_label(Patterns *patterns, uint64_t label, uint64_t step) {
    if (label != patterns->label) {
        uint64_t stretch = hash_pair(patterns->length, step);
        uint64_t pattern =
            hash_pair(hash_pair(patterns->earlier[0], patterns->earlier[1]), stretch);
        *patterns = (Patterns){.label = label,
                               .earlier = {patterns->earlier[1], stretch},
                               .seen = patterns->seen | 1ULL << pattern % 64};
    }
    patterns->length++;
}

static uint64_t step_between(const Config *config, uint64_t from, uint64_t to) {
    return config_ranks_items(config)
               ? to - from
               : bits_of(float_from_bits((uint32_t)to) - float_from_bits((uint32_t)from));
}

static bool has_irregular_labels(const Config *config, Dataset *dataset) {
    Patterns patterns[MOST_TASKS] = {0};
    AUTO(rows_free) Rows rows = {0};
    int64_t end = MIN(dataset_rows(dataset), (int64_t)PATTERN_BLOCKS * BLOCK_ROWS);
    for (int64_t first = 0; first < end; first += BLOCK_ROWS) {
        dataset_read(dataset, first, MIN(end - first, BLOCK_ROWS), &rows);
        for (int t = 0; t < config->task_count; t++) {
            for (int64_t row = 0; row < rows.count; row++) {
                uint64_t label = label_of(config, dataset_schema(dataset), &rows, row, t);
                add_label(&patterns[t], label, step_between(config, patterns[t].label, label));
            }
            if (__builtin_popcountll(patterns[t].seen) >= LEAST_PATTERNS) {
                return true;
            }
        }
        heartbeat_tick();
    }
    return false;
}

typedef struct Hashing {
    const Config *config;
    Dataset *dataset;
    int blocks, count;
    _Atomic uint64_t *hashes; // [count]: the tasks' labels, and then the columns
} Hashing;

static void hash_block(void *context, int64_t block) {
    const Hashing *hashing = context;
    const Schema *schema = dataset_schema(hashing->dataset);
    int64_t total = dataset_rows(hashing->dataset);
    int64_t first = share_begin(total, (int)block, hashing->blocks);
    int64_t end = share_begin(total, (int)block + 1, hashing->blocks);
    AUTO(rows_free) Rows rows = {0};
    dataset_read(hashing->dataset, first, MIN(end - first, BLOCK_ROWS), &rows);
    for (int i = 0, tasks = hashing->config->task_count; i < hashing->count; i++) {
        uint64_t hash = hash_pair(total, first);
        for (int64_t row = 0; row < rows.count; row++) {
            hash = hash_pair(hash, i < tasks ? label_of(hashing->config, schema, &rows, row, i)
                                             : cell_hash(schema, &rows, row, i - tasks));
        }
        hashing->hashes[i] += hash;
    }
    heartbeat_tick();
}

Json *scored_rows_describe(const Config *config, Dataset *dataset) {
    const Schema *schema = dataset_schema(dataset);
    Names names = {0};
    if (!has_irregular_labels(config, dataset)) {
        names_add_all(&names, &schema->dense);
        names_add_all(&names, &schema->sparse);
        names_add_all(&names, &schema->bags);
    }
    Hashing hashing = {.config = config,
                       .dataset = dataset,
                       .blocks =
                           (int)MIN(divide_up(dataset_rows(dataset), BLOCK_ROWS), MOST_BLOCKS),
                       .count = config->task_count + names.count};
    hashing.hashes = memory_alloc((size_t)hashing.count, sizeof *hashing.hashes);
    parallel_for(hashing.blocks, omp_get_max_threads(), hash_block, &hashing);
    Json *labels = json_list(), *columns = names.count ? json_map() : NULL;
    for (int t = 0; t < config->task_count; t++) {
        json_push(labels, json_hash(hashing.hashes[t]));
    }
    for (int c = 0; c < names.count; c++) {
        json_set(columns, names.items[c], json_hash(hashing.hashes[config->task_count + c]));
    }
    Json *json = JSON_MAP({"labels", labels});
    return columns ? json_set(json, "columns", columns) : json;
}
