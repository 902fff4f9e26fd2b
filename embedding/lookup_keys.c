// An engine's keys are listed column by column: the singles, the bags' ids, and the lists' tokens.
// Among singles and bags the shared columns come first, so that their vectors stay in place from
// call to call.
#include "embedding/lookup_parts.h"

#include "embedding/ops/kernels/keys.h"
#include "runtime/base/vector.h"

static bool is_shared(const LookupIds *ids, int column) {
    return ids->shared && ids->shared[column];
}

// The samples from which one of the model's columns is listed.
static Ids source_of(const LookupIds *ids, int column) {
    return !is_shared(ids, column) ? ids->own : ids->same_context ? (Ids){0} : ids->context;
}

static const int32_t *bag_bounds(const EngineSpec *own, const Ids *ids, int sample, int column) {
    return ids->bag_offsets + (ptrdiff_t)sample * own->model_bags + (column - own->model_singles);
}

static int64_t count_keys(const EngineSpec *own, const LookupIds *ids) {
    int64_t keys = 0;
    for (int c = 0; c < own->spec.singles + own->spec.bags; c++) {
        Ids from = source_of(ids, own->columns[c]);
        keys += c < own->spec.singles ? from.samples : 0;
        for (int sample = 0; c >= own->spec.singles && sample < from.samples; sample++) {
            const int32_t *bounds = bag_bounds(own, &from, sample, own->columns[c]);
            keys += bounds[1] - bounds[0];
        }
    }
    for (int list = 0; list < own->spec.list_count; list++) {
        keys += ids->own.lists[own->lists[list]].count;
    }
    return keys;
}

static void list_ids(const Lookup *lookup, LookupEngine *engine, int column, const uint64_t *ids,
                     int count, ptrdiff_t stride) {
    keys_of_ids(lookup->tables->rules, lookup->tables->spec.column_table[column], ids, stride,
                count, engine->host.keys + engine->key_count);
    engine->key_count += count;
}

static void list_bags(const Lookup *lookup, LookupEngine *engine, int column, const Ids *from) {
    bool averages = spec_column_table(&lookup->tables->spec, column)->pooling == POOL_MEAN;
    for (int sample = 0; sample < from->samples; sample++) {
        const int32_t *bounds = bag_bounds(engine->own, from, sample, column);
        int first = engine->key_count, counted = 0;
        list_ids(lookup, engine, column, from->bag_ids + bounds[0], bounds[1] - bounds[0], 1);
        for (int i = first; averages && i < engine->key_count; i++) {
            counted += engine->host.keys[i].table != TABLE_PADDING;
        }
        engine->host.scales[engine->bag_count++] = 1.0F / (float)MAX(counted, 1);
        engine->host.offsets[engine->bag_count] = engine->key_count - engine->single_count;
    }
}

// Lists the keys of the engine's column `c`, and points the first sample at its vector.
static void list_column(const Lookup *lookup, LookupEngine *engine, const LookupIds *ids, int c) {
    const EngineSpec *own = engine->own;
    int column = own->columns[c], first_key = engine->key_count, first_vector;
    bool shared = is_shared(ids, column), kept = shared && ids->same_context;
    Ids from = source_of(ids, column);
    if (c < own->spec.singles) {
        first_vector = engine->kept_singles + engine->single_count;
        engine->kept_singles += kept;
        if (!kept) {
            list_ids(lookup, engine, column, from.singles + column, from.samples,
                     own->model_singles);
        }
        engine->single_count = engine->key_count;
    } else {
        first_vector = engine->first_bag + engine->kept_bags + engine->bag_count;
        engine->kept_bags += kept;
        list_bags(lookup, engine, column, &from);
    }
    engine->columns[c] =
        (ColumnKeys){.first = first_key, .end = engine->key_count, .cells = from.samples};
    engine->host.index[own->spec.lead + c] = first_vector;
    engine->steps[own->spec.lead + c] = !shared;
}

// Continues the index from its first sample.
VECTORISED static void extend_index(int32_t *index, const int32_t *steps, int pitch, int samples) {
    for (int sample = 1; sample < samples; sample++) {
        int32_t *cells = index + (ptrdiff_t)sample * pitch;
#pragma omp simd
        for (int c = 0; c < pitch; c++) {
            cells[c] = index[c] + sample * steps[c];
        }
    }
}

static void list_columns(const Lookup *lookup, LookupEngine *engine, const LookupIds *ids,
                         int first, int end) {
    for (int shared = 1; shared >= 0; shared--) {
        for (int c = first; c < end; c++) {
            if (is_shared(ids, engine->own->columns[c]) == shared) {
                list_column(lookup, engine, ids, c);
            }
        }
    }
}

// Lists the keys of the engine's list `number`, and points its tokens at their vectors.
static void list_tokens(const Lookup *lookup, Stream *stream, LookupEngine *engine,
                        const LookupIds *ids, int number) {
    const EngineSpec *own = engine->own;
    int c = own->spec.lists[number].column, column = own->columns[c], first = engine->key_count;
    LookupList *list = &lookup->tokens[own->lists[number]];
    TokenIds tokens = ids->own.lists[own->lists[number]];
    int cells = source_of(ids, column).samples,
        readers = is_shared(ids, column) ? ids->own.samples : 1;
    lookup_fit_list(lookup, own, list, tokens.count, (int64_t)readers * tokens.count);
    list_ids(lookup, engine, column, tokens.ids, cells ? tokens.count : 0, 1);
    engine->columns[c] = (ColumnKeys){.first = first, .end = engine->key_count, .cells = cells};
    int32_t *index = list->host_index.memory, *end = index;
    *end++ = engine->key_count - first;
    for (int reader = 0; reader < readers; reader++) {
        for (int key = 0; key < tokens.count; key++) {
            *end++ = key;
        }
    }
    stream_copy(stream, list->index.memory, index, (size_t)(end - index) * sizeof *index);
}

static void begin_list(const Lookup *lookup, LookupEngine *engine, int samples, int64_t keys) {
    lookup_fit_keys(lookup->device, engine, samples, keys);
    engine->key_count = engine->single_count = engine->bag_count = 0;
    engine->kept_singles = engine->kept_bags = 0;
    engine->host.offsets[0] = 0;
}

void lookup_list_samples(const Lookup *lookup, Stream *stream, LookupEngine *engine,
                         const LookupIds *ids) {
    int samples = ids->own.samples;
    const EmbeddingSpec *spec = &engine->own->spec;
    int pitch = spec->lead + spec->singles + spec->bags;
    begin_list(lookup, engine, samples, count_keys(engine->own, ids));
    list_columns(lookup, engine, ids, 0, spec->singles);
    list_columns(lookup, engine, ids, spec->singles, spec->singles + spec->bags);
    for (int list = 0; list < spec->list_count; list++) {
        list_tokens(lookup, stream, engine, ids, list);
    }
    *engine->host.cell_count = samples * pitch;
    if (spec->lead) {
        engine->host.index[0] = ROW_NONE;
    }
    extend_index(engine->host.index, engine->steps, pitch, samples);
}

void lookup_list_ids(const Lookup *lookup, LookupEngine *engine, int column, const uint64_t *ids,
                     int count) {
    begin_list(lookup, engine, 0, count);
    if (count > 0) {
        list_ids(lookup, engine, column, ids, count, 1);
    }
    engine->single_count = count;
}
