#include "data/dataset/dataset.h"

#include "data/dataset/mapping.h"
#include "data/generated/generator.h"
#include "data/hdf5/data_file.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/parallel.h"
#include "runtime/base/random.h"

#include <omp.h>

enum { FILTER_BLOCK = 1024, FINGERPRINT_RUNS = 256 };

// Rows are numbered in two ways. A position counts through all sources. A row, as callers see it,
// counts from `first` and passes over dropped rows.
struct Dataset {
    Schema schema;
    int count;
    int *users; // the slices that share the schema, sources, mappings and starts
    Source **sources;
    Mapping *mappings;
    int64_t *starts; // [count + 1] positions
    int64_t first, end;
    int left_out; // of each bag's last ids
    // Where negatives are dropped: the rows that are kept before each block of positions.
    int64_t *kept_before, blocks;
    uint64_t filter_seed, filter_threshold;
};

// The classes are those of the model, if it has any, and else those of all files.
static Label common_label(Source *const *sources, int count, int index, const Names *model) {
    Label label = sources[0]->schema.labels[index];
    label.classes = names_copy(model);
    ClassMerge merge = {0};
    for (int i = 0; i < count; i++) {
        const Label *own = &sources[i]->schema.labels[index];
        if (i > 0 && sources[i]->rows == 0) {
            continue;
        }
        label.was_signed |= own->was_signed;
        label.absent &= own->absent;
        if (model->count == 0) {
            classes_merge(&merge, &label.classes, own);
        }
    }
    classes_finish_merge(&merge, &label.classes);
    return label;
}

// Files without rows are ignored, unless all are empty. The result points into the sources.
static Schema common_schema(Source *const *sources, int count, const Schema *columns) {
    for (; count > 1 && sources[0]->rows == 0; count--) {
        sources++;
    }
    const Schema *first = &sources[0]->schema;
    Schema schema = schema_copy(columns);
    schema.label_count = first->label_count;
    schema.has_weight = schema.has_group = schema.has_row_id = true;
    schema.dense_transformed = first->dense_transformed;
    schema.row_id_name = first->row_id_name;
    schema.made_from = first->made_from;
    schema.made_from.group = schema.group_name ? schema.group_name : first->made_from.group;
    schema.cells = first->cells;
    for (int i = 0; i < count; i++) {
        const Schema *file = &sources[i]->schema;
        if (i > 0 && sources[i]->rows == 0) {
            continue;
        }
        schema.label_count = MIN(schema.label_count, file->label_count);
        schema.respelled |= file->respelled;
        schema.has_weight &= file->has_weight;
        schema.has_group &= file->has_group || mapping_group_column(&schema, file) >= 0;
        schema.has_row_id &= file->has_row_id;
        if (file->dense_transformed != first->dense_transformed && schema.dense.count > 0) {
            fail(EXIT_INPUT, "%s: its dense values are %s, unlike those of %s", sources[i]->name,
                 file->dense_transformed ? "transformed already" : "raw", sources[0]->name);
        }
    }
    for (int l = 0; l < schema.label_count; l++) {
        schema.labels[l] = common_label(sources, count, l, &columns->labels[l].classes);
    }
    return schema;
}

Dataset *dataset_from_sources(Source **sources, int count, const Schema *columns, bool ruled) {
    REQUIRE(count > 0);
    Dataset *dataset = NEW(Dataset, 1);
    Scope *shared = scope_open();
    dataset->schema = common_schema(sources, count, columns);
    dataset->count = count;
    dataset->users = memory_copy(&(int){1}, sizeof(int));
    dataset->sources = memory_copy(sources, count * sizeof(Source *));
    dataset->mappings = NEW(Mapping, count);
    dataset->starts = NEW(int64_t, count + 1);
    const Schema *schema = &dataset->schema;
    for (int i = 0; i < count; i++) {
        const Source *file = sources[i];
        dataset->mappings[i] =
            mapping_make(schema, &file->schema, file->name, ruled && file->has_id_rules);
        dataset->starts[i + 1] = dataset->starts[i] + sources[i]->rows;
    }
    for (int l = 0; l < schema->label_count; l++) {
        AUTO(name_map_free) NameMap numbers = {0};
        for (int i = 0; i < count; i++) {
            mapping_match_classes(&dataset->mappings[i], l, &schema->labels[l].classes, &numbers,
                                  &sources[i]->schema.labels[l], sources[i]->name);
        }
    }
    dataset->schema.inherited = false; // the data has decided
    dataset->end = dataset->starts[count];
    scope_close(shared);
    return dataset;
}

Dataset *dataset_open(const char *path) {
    Source *source =
        generator_is_named(path) ? generator_open(path) : data_file_open(path, path, NULL);
    return dataset_from_sources(&source, 1, &source->schema, false);
}

void dataset_close(Dataset *dataset) {
    if (!dataset) {
        return;
    }
    if (--*dataset->users == 0) {
        for (int i = 0; i < dataset->count; i++) {
            source_close(dataset->sources[i]);
        }
        scope_free(scope_of(dataset->users));
    }
    memory_free(dataset->kept_before);
    memory_free(dataset);
}

Dataset *dataset_slice(const Dataset *dataset, int64_t first, int64_t end) {
    REQUIRE(!dataset->kept_before && 0 <= first && first <= end && end <= dataset_rows(dataset));
    Dataset *slice = memory_copy(dataset, sizeof *dataset);
    slice->first = dataset->first + first;
    slice->end = dataset->first + end;
    ++*slice->users;
    return slice;
}

Dataset *dataset_without_last(const Dataset *dataset, int count) {
    Dataset *shorter = dataset_slice(dataset, 0, dataset_rows(dataset));
    shorter->left_out += count;
    return shorter;
}

const Schema *dataset_schema(const Dataset *dataset) {
    return &dataset->schema;
}

int64_t dataset_rows(const Dataset *dataset) {
    return dataset->kept_before ? dataset->kept_before[dataset->blocks]
                                : dataset->end - dataset->first;
}

bool dataset_has_id_rules(const Dataset *dataset) {
    return dataset->sources[0]->has_id_rules || dataset->schema.named;
}

const char *dataset_add_id_texts(const Dataset *dataset, IdTexts *texts) {
    const char *lacking = NULL;
    for (int i = 0; i < dataset->count; i++) {
        const Source *file = dataset->sources[i];
        if (file->id_texts) {
            file->id_texts->add_to(file->id_texts, texts);
        } else if (file->has_id_rules && !lacking) {
            lacking = file->name;
        }
    }
    return lacking;
}

double dataset_class_bytes(const Dataset *dataset) {
    size_t bytes = schema_class_bytes(&dataset->schema);
    for (int i = 0; i < dataset->count; i++) {
        bytes += schema_class_bytes(&dataset->sources[i]->schema);
    }
    return (double)bytes;
}

double dataset_row_bytes(const Dataset *dataset) {
    int64_t ids = 0;
    for (int i = 0; dataset->schema.bags.count && i < dataset->count; i++) {
        ids += dataset->sources[i]->bag_ids;
    }
    return (double)rows_fixed_bytes(&dataset->schema) +
           (double)ids * sizeof(uint64_t) / (double)MAX(dataset->starts[dataset->count], 1);
}

const char *dataset_file_of_other_rows(const Dataset *a, const Dataset *b) {
    int both = MIN(a->count, b->count);
    for (int i = 0; i < both; i++) {
        const Source *one = a->sources[i], *other = b->sources[i];
        if (one->rows != other->rows || one->skipped != other->skipped) {
            return one->name;
        }
    }
    return a->count == b->count ? NULL : (a->count > both ? a : b)->sources[both]->name;
}

// The last index below `count` whose entry is at most `value`.
static int64_t last_at_most(const int64_t *ascending, int64_t count, int64_t value) {
    int64_t low = 0;
    for (int64_t high = count; high - low > 1;) {
        int64_t middle = (low + high) / 2;
        *(ascending[middle] <= value ? &low : &high) = middle;
    }
    return low;
}

static void read_positions(Dataset *dataset, int64_t position, int64_t count, Rows *rows) {
    rows_restart(rows, &dataset->schema, count);
    while (rows->count < count) {
        int64_t at = position + rows->count, i = last_at_most(dataset->starts, dataset->count, at);
        int64_t take = MIN(count - rows->count, dataset->starts[i + 1] - at);
        Source *source = dataset->sources[i];
        if (take == count && dataset->mappings[i].identical) {
            source->read(source, at - dataset->starts[i], take, rows);
            return;
        }
        AUTO(rows_free) Rows part = {0};
        source->read(source, at - dataset->starts[i], take, &part);
        mapping_append(&dataset->mappings[i], rows, &dataset->schema, &part, &source->schema);
    }
}

// Of data with one label.
static void read_labels(Dataset *dataset, int64_t position, int64_t count, float *labels) {
    for (int64_t done = 0, take; done < count; done += take) {
        int64_t at = position + done, i = last_at_most(dataset->starts, dataset->count, at);
        take = MIN(count - done, dataset->starts[i + 1] - at);
        source_read_labels(dataset->sources[i], at - dataset->starts[i], take, labels + done);
        for (int64_t r = done; r < done + take; r++) {
            labels[r] = class_map_apply(dataset->mappings[i].classes, labels[r]);
        }
    }
}

// Lists the kept rows of a block by their place in it, and returns their number.
static int block_kept(Dataset *dataset, int64_t block, int32_t *picks) {
    float labels[FILTER_BLOCK];
    int64_t offset = block * FILTER_BLOCK;
    int count = (int)MIN(FILTER_BLOCK, dataset->end - dataset->first - offset), kept = 0;
    read_labels(dataset, dataset->first + offset, count, labels);
    for (int i = 0; i < count; i++) {
        picks[kept] = i;
        kept += labels[i] != 0 ||
                hash_pair(dataset->filter_seed, offset + i) >> 11 < dataset->filter_threshold;
    }
    return kept;
}

typedef struct KeptCount {
    Dataset *dataset;
    int64_t first, *kept; // this rank's first block, and the count of each
} KeptCount;

static void count_kept(void *context, int64_t i) {
    const KeptCount *count = context;
    int32_t picks[FILTER_BLOCK];
    count->kept[count->first + i] = block_kept(count->dataset, count->first + i, picks);
    heartbeat_tick();
}

void dataset_drop_negatives(const Comm *comm, Dataset *dataset, double keep, uint64_t seed) {
    if (keep >= 1) {
        return;
    }
    REQUIRE(dataset->schema.label_count == 1 && !dataset->kept_before);
    int64_t blocks = divide_up(dataset_rows(dataset), FILTER_BLOCK);
    int64_t *kept = NEW(int64_t, blocks + 1);
    dataset->filter_seed = random_seed_for(seed, "drop negatives");
    dataset->filter_threshold = (uint64_t)(keep * 0x1p53);
    KeptCount count = {
        .dataset = dataset, .first = share_begin(blocks, comm->rank, comm->size), .kept = kept + 1};
    parallel_for(share_begin(blocks, comm->rank + 1, comm->size) - count.first,
                 omp_get_max_threads(), count_kept, &count);
    comm_all_reduce(comm, kept, (size_t)blocks + 1, TYPE_I64, REDUCE_SUM);
    for (int64_t block = 0; block < blocks; block++) {
        kept[block + 1] += kept[block];
    }
    dataset->kept_before = kept;
    dataset->blocks = blocks;
}

static void read_kept(Dataset *dataset, int64_t first, int64_t count, Rows *rows) {
    AUTO(rows_free) Rows all = {0};
    int32_t picks[FILTER_BLOCK];
    rows_restart(rows, &dataset->schema, count);
    while (rows->count < count) {
        int64_t row = first + rows->count;
        int64_t block = last_at_most(dataset->kept_before, dataset->blocks, row);
        int64_t kept = block_kept(dataset, block, picks), skip = row - dataset->kept_before[block];
        if (kept != dataset->kept_before[block + 1] - dataset->kept_before[block]) {
            fail(EXIT_INPUT, "%s: the data changed while it was read", dataset->sources[0]->name);
        }
        int64_t take = MIN(count - rows->count, kept - skip);
        int32_t *wanted = picks + skip, start = wanted[0];
        for (int64_t i = 0; i < take; i++) {
            wanted[i] -= start;
        }
        read_positions(dataset, dataset->first + block * FILTER_BLOCK + start, wanted[take - 1] + 1,
                       &all);
        rows_gather(rows, &all, &dataset->schema, wanted, take);
    }
}

static void shorten_bags(Rows *rows, int64_t bags, int left_out) {
    int32_t from = 0, *offsets = rows->bag_offsets;
    for (int64_t bag = 0; bag < bags; bag++) {
        int32_t length = MAX(offsets[bag + 1] - from - left_out, 0);
        if (length > 0) {
            memmove(rows->bag_ids + offsets[bag], rows->bag_ids + from,
                    (size_t)length * sizeof *rows->bag_ids);
        }
        from = offsets[bag + 1];
        offsets[bag + 1] = offsets[bag] + length;
    }
}

void dataset_read(Dataset *dataset, int64_t first, int64_t count, Rows *rows) {
    REQUIRE(first >= 0 && count >= 0 && first + count <= dataset_rows(dataset));
    if (dataset->kept_before) {
        read_kept(dataset, first, count, rows);
    } else {
        read_positions(dataset, dataset->first + first, count, rows);
    }
    if (dataset->left_out > 0) {
        shorten_bags(rows, rows->count * dataset->schema.bags.count, dataset->left_out);
    }
}

char *dataset_locate(Dataset *dataset, int64_t row) {
    if (dataset->kept_before) {
        int32_t picks[FILTER_BLOCK];
        int64_t block = last_at_most(dataset->kept_before, dataset->blocks, row);
        block_kept(dataset, block, picks);
        row = block * FILTER_BLOCK + picks[row - dataset->kept_before[block]];
    }
    int64_t position = dataset->first + row;
    int64_t i = last_at_most(dataset->starts, dataset->count, position);
    return text_format("%s: row %lld", dataset->sources[i]->name,
                       (long long)(position - dataset->starts[i] + 1));
}

typedef struct Fingerprint {
    Dataset *dataset;
    int64_t run_rows; // at most
    _Atomic uint64_t hash;
} Fingerprint;

static void hash_run(void *context, int64_t run) {
    Fingerprint *fingerprint = context;
    Dataset *dataset = fingerprint->dataset;
    int64_t first = share_begin(dataset_rows(dataset), (int)run, FINGERPRINT_RUNS);
    int64_t end = share_begin(dataset_rows(dataset), (int)run + 1, FINGERPRINT_RUNS);
    AUTO(rows_free) Rows rows = {0};
    dataset_read(dataset, first, MIN(end - first, fingerprint->run_rows), &rows);
    AUTO_FREE uint32_t *checksums = NEW(uint32_t, rows.count);
    rows_checksums(&rows, &dataset->schema, checksums);
    uint64_t hash = 0;
    for (int64_t i = 0; i < rows.count; i++) {
        hash += hash_pair(first + i, checksums[i]);
    }
    fingerprint->hash += hash;
    heartbeat_tick();
}

uint64_t dataset_fingerprint(Dataset *dataset) {
    enum { SAMPLED_RUN = 64, WHOLE_BYTES = 256 << 20 };
    const Schema *schema = &dataset->schema;
    int64_t rows = dataset_rows(dataset);
    bool whole = (double)rows * dataset_row_bytes(dataset) <= WHOLE_BYTES;
    uint64_t hash = hash_pair(hash_pair(rows, schema->dense_transformed), rows_fixed_bytes(schema));
    for (int i = 0; !whole && i < dataset->count; i++) {
        hash = hash_pair(hash, dataset->sources[i]->content);
    }
    Fingerprint fingerprint = {
        .dataset = dataset, .run_rows = whole ? rows : SAMPLED_RUN, .hash = hash};
    parallel_for(FINGERPRINT_RUNS, omp_get_max_threads(), hash_run, &fingerprint);
    return fingerprint.hash;
}
