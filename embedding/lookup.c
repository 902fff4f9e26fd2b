// An engine's keys are listed column by column: the singles, the bags' ids, and the lists' tokens.
// Among singles and bags the shared columns come first, so that their vectors stay in place from
// call to call.
#include "embedding/lookup.h"

#include "embedding/engine.h"
#include "embedding/ops/kernels/keys.h"
#include "embedding/store/cache.h"
#include "runtime/base/memory.h"
#include "runtime/base/vector.h"

// The ids that a bag is taken to have at first. Longer ones make the buffers grow.
enum { USUAL_BAG = 8 };

// What the host prepares for an engine. It lies in one block, as its copy on the device does.
typedef struct KeyBlock {
    int32_t *single_count, *cell_count;
    int32_t *index;   // [samples][lead + columns]: which vector
    int32_t *offsets; // [bags + 1], among the bags' keys
    float *scales;    // [bags]
    Key *keys;
    size_t bytes;
} KeyBlock;

typedef struct ColumnKeys {
    int first, end, cells;
} ColumnKeys;

typedef struct LookupEngine {
    const EngineSpec *own;
    Store *store;
    Buffer host_block, block;
    Buffer host_places, places; // [keys]: of their rows
    Counters *missed;
    Vectors vectors; // the singles', and from `first_bag` on the bags'
    Vectors led;     // where the network wants a lead: all of them, sample by sample
    int first_bag;
    // Only with a cache:
    KeyPlan plan;
    Buffer work;
    GroupCounts *grouped; // pinned
    // The latest call:
    KeyBlock host, device;
    int key_count, single_count, bag_count;
    int kept_singles, kept_bags; // vectors that the call before has left
    ColumnKeys *columns;
    int32_t *steps; // [lead + columns]: of the index, from a sample to the next
} LookupEngine;

typedef struct LookupList {
    Buffer host_index, index; // the number of its keys, and then for each token which vector
    Buffer vectors;           // by key
} LookupList;

struct Lookup {
    EmbeddingTables *tables;
    Device *device;
    int max_samples;
    LookupEngine *engines;
    KeyList *lists;     // by engine
    LookupList *tokens; // by the model's lists
    Buffer embeddings;
};

static KeyBlock lay_out(char *base, const EmbeddingSpec *spec, int samples, int64_t keys) {
    size_t cells = (size_t)samples * (size_t)(spec->lead + spec->singles + spec->bags),
           bags = (size_t)samples * (size_t)spec->bags;
    size_t offsets = 16 + (size_t)round_up((int64_t)cells * 4, 16), scales = offsets + 4 * bags + 4;
    size_t first_key = (size_t)round_up((int64_t)(scales + 4 * bags), sizeof(Key));
    KeyBlock block = {.bytes = first_key + (size_t)keys * sizeof(Key)};
    if (base) {
        block.single_count = (int32_t *)base;
        block.cell_count = block.single_count + 1;
        block.index = (int32_t *)(base + 16);
        block.offsets = (int32_t *)(base + offsets);
        block.scales = (float *)(base + scales);
        block.keys = (Key *)(base + first_key);
    }
    return block;
}

static void fit_keys(Device *device, LookupEngine *engine, int samples, int64_t keys) {
    if (keys > EMBEDDING_MAX_BATCH_IDS) {
        fail(EXIT_INPUT, "%d rows have %lld ids together, and the limit is %d", samples,
             (long long)keys, EMBEDDING_MAX_BATCH_IDS);
    }
    const EmbeddingSpec *spec = &engine->own->spec;
    const char *purpose = "a request's ids";
    size_t bytes = lay_out(NULL, spec, samples, keys).bytes;
    engine->host =
        lay_out(buffer_fit(device, &engine->host_block, bytes, purpose), spec, samples, keys);
    engine->device =
        lay_out(buffer_fit(device, &engine->block, bytes, purpose), spec, samples, keys);
    buffer_fit(device, &engine->host_places, (size_t)keys * sizeof(int32_t), purpose);
    buffer_fit(device, &engine->places, (size_t)keys * sizeof(int32_t), purpose);
    if (engine->store->cache) {
        key_plan_fit(device, engine->store, &engine->plan, (int)keys);
        buffer_fit(device, &engine->work,
                   (size_t)group_work_count(engine->plan.groups.capacity) * sizeof(int32_t),
                   purpose);
    }
}

static Vectors open_vectors(Device *device, const EngineSpec *own, int64_t count) {
    Type type = own->spec.feature_type;
    int pitch = engine_pitch(own, type);
    return (Vectors){
        .base = device_alloc(device, MEMORY_DEVICE, (size_t)(count * pitch), "a request's vectors"),
        .pitch = pitch,
        .type = type};
}

static void fit_list(const Lookup *lookup, const EngineSpec *own, LookupList *list, int64_t keys,
                     int64_t tokens) {
    const char *purpose = "a request's histories";
    size_t index_bytes = (size_t)(1 + tokens) * sizeof(int32_t);
    buffer_fit(lookup->device, &list->host_index, index_bytes, purpose);
    buffer_fit(lookup->device, &list->index, index_bytes, purpose);
    buffer_fit(lookup->device, &list->vectors,
               (size_t)(keys * engine_pitch(own, own->spec.feature_type)), purpose);
}

static void open_lists(Lookup *lookup) {
    const EmbeddingSpec *spec = &lookup->tables->spec;
    int64_t tokens = (int64_t)lookup->max_samples * USUAL_BAG;
    lookup->tokens = NEW(LookupList, spec->list_count);
    for (int list = 0; list < spec->list_count; list++) {
        int engine = spec_column_table(spec, spec->lists[list].column)->engine;
        lookup->tokens[list].host_index.kind = MEMORY_PINNED;
        fit_list(lookup, &lookup->tables->engines[engine], &lookup->tokens[list], tokens, tokens);
    }
}

Lookup *lookup_create(EmbeddingTables *tables, Device *device, int max_samples) {
    int count = tables->spec.engine_count;
    Lookup *lookup = NEW(Lookup, 1);
    *lookup = (Lookup){.tables = tables,
                       .device = device,
                       .max_samples = max_samples,
                       .engines = NEW(LookupEngine, count),
                       .lists = NEW(KeyList, count),
                       .embeddings.kind = MEMORY_PINNED};
    for (int e = 0; e < count; e++) {
        const EngineSpec *own = &tables->engines[e];
        int64_t singles = own->spec.singles, bags = own->spec.bags, lead = own->spec.lead;
        LookupEngine *engine = &lookup->engines[e];
        *engine = (LookupEngine){
            .own = own,
            .store = &tables->stores.items[e],
            .host_block.kind = MEMORY_PINNED,
            .host_places.kind = MEMORY_PINNED,
            .missed = device_alloc(device, MEMORY_DEVICE, sizeof(Counters), "counters"),
            .grouped = device_alloc(device, MEMORY_PINNED, sizeof(GroupCounts), "counts"),
            .vectors = open_vectors(device, own, max_samples * (singles + bags)),
            .led = lead ? open_vectors(device, own, max_samples * (lead + bags)) : (Vectors){0},
            .first_bag = (int)(max_samples * singles),
            .columns = NEW(ColumnKeys, engine_spec_columns(own)),
            .steps = NEW(int32_t, lead + singles + bags)};
        fit_keys(device, engine, max_samples,
                 max_samples * (singles + USUAL_BAG * (bags + own->spec.list_count)));
    }
    open_lists(lookup);
    return lookup;
}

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
    fit_list(lookup, own, list, tokens.count, (int64_t)readers * tokens.count);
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
    fit_keys(lookup->device, engine, samples, keys);
    engine->key_count = engine->single_count = engine->bag_count = 0;
    engine->kept_singles = engine->kept_bags = 0;
    engine->host.offsets[0] = 0;
}

// A cache takes distinct keys, and needs to know of all engines' before it serves any.
static void find_in_caches(Lookup *lookup, Stream *stream) {
    Stores *stores = &lookup->tables->stores;
    for (int e = 0; e < stores->count; e++) {
        LookupEngine *engine = &lookup->engines[e];
        engine->store->ops->group(stream, &(GroupArgs){.keys = engine->device.keys,
                                                       .count = engine->key_count,
                                                       .ranks = 1,
                                                       .groups = engine->plan.groups,
                                                       .work = engine->work.memory,
                                                       .without_runs = true,
                                                       .for_host = engine->grouped});
        cache_write_back(engine->store->cache);
    }
    stream_sync(stream);
    for (int e = 0; e < stores->count; e++) {
        const LookupEngine *engine = &lookup->engines[e];
        const KeyPlan *plan = &engine->plan;
        lookup->lists[e] = (KeyList){.keys = plan->groups.distinct,
                                     .count = &plan->groups.counts->distinct,
                                     .most = engine->grouped->distinct,
                                     .rows = plan->rows,
                                     .places = plan->places};
    }
    stores_find(stores, stream, lookup->lists, EMBEDDING_SCORE);
    for (int e = 0; e < stores->count; e++) {
        LookupEngine *engine = &lookup->engines[e];
        store_place(engine->store, stream, &lookup->lists[e], EMBEDDING_SCORE, 0);
        engine->store->ops->compose(stream, &(ComposeArgs){.table = engine->plan.places,
                                                           .index = engine->plan.groups.inverse,
                                                           .out = engine->places.memory,
                                                           .count = engine->key_count});
    }
}

// Sends all engines' lists, and finds the places of their keys.
static void find_places(Lookup *lookup, Stream *stream) {
    const Stores *stores = &lookup->tables->stores;
    for (LookupEngine *engine = lookup->engines; engine < lookup->engines + stores->count;
         engine++) {
        const Store *store = engine->store;
        *engine->host.single_count = engine->single_count;
        stream_copy(stream, engine->block.memory, engine->host_block.memory, engine->host.bytes);
        if (store->rare_rows) {
            store->ops->mark_rare(stream, &(MarkRareArgs){.index = store->index,
                                                          .rules = store->rules,
                                                          .keys = engine->device.keys,
                                                          .count = engine->key_count,
                                                          .need_row = true});
        }
        if (!store->cache) {
            KeyList list = {.keys = engine->device.keys,
                            .most = engine->key_count,
                            .rows = engine->places.memory};
            store->ops->lookup(
                stream,
                &(LookupArgs){.index = store->index, .list = list, .counters = engine->missed});
        }
    }
    if (stores->items->cache) {
        find_in_caches(lookup, stream);
    }
}

static void gather_singles(const LookupEngine *engine, Stream *stream, Vectors to) {
    store_gather(engine->store, stream,
                 (GatherArgs){.to = to,
                              .index = engine->places.memory,
                              .count = engine->device.single_count,
                              .most = engine->single_count});
}

static Vectors vectors_from(Vectors vectors, int first) {
    vectors.base = vector_at(vectors, first);
    return vectors;
}

static Features read_rows(const LookupEngine *engine, Stream *stream, int samples) {
    const EmbeddingSpec *spec = &engine->own->spec;
    const Store *store = engine->store;
    const int32_t *places = engine->places.memory;
    if (engine->single_count) {
        gather_singles(engine, stream, vectors_from(engine->vectors, engine->kept_singles));
    }
    if (engine->bag_count) {
        store_pool(
            store, stream,
            (PoolArgs){.to = vectors_from(engine->vectors, engine->first_bag + engine->kept_bags),
                       .index = places + engine->single_count,
                       .offsets = engine->device.offsets,
                       .scales = engine->device.scales,
                       .samples = engine->bag_count,
                       .bags = 1,
                       .stride = store->format.shape.stride});
    }
    stream_copy(stream, engine->host_places.memory, places,
                (size_t)engine->key_count * sizeof *places);
    if (!spec->lead) {
        return (Features){.vectors = engine->vectors.base, .index = engine->device.index};
    }
    store->ops->gather(stream, &(GatherArgs){.from = engine->vectors,
                                             .to = engine->led,
                                             .index = engine->device.index,
                                             .count = engine->device.cell_count,
                                             .most = samples * (spec->lead + spec->bags),
                                             .shape = store->format.shape});
    return (Features){.vectors = engine->led.base};
}

static void gather_tokens(const Lookup *lookup, const LookupEngine *engine, Stream *stream) {
    const EmbeddingSpec *spec = &engine->own->spec;
    for (int number = 0; number < spec->list_count; number++) {
        const LookupList *list = &lookup->tokens[engine->own->lists[number]];
        ColumnKeys keys = engine->columns[spec->lists[number].column];
        Vectors to = engine->vectors;
        to.base = list->vectors.memory;
        if (keys.end > keys.first) {
            store_gather(engine->store, stream,
                         (GatherArgs){.to = to,
                                      .index = (const int32_t *)engine->places.memory + keys.first,
                                      .count = list->index.memory,
                                      .most = keys.end - keys.first});
        }
    }
}

Features lookup_tokens(const Lookup *lookup, int list) {
    return (Features){.vectors = lookup->tokens[list].vectors.memory,
                      .index = (const int32_t *)lookup->tokens[list].index.memory + 1};
}

void lookup_features(Lookup *lookup, Stream *stream, const LookupIds *ids, Features *features) {
    int samples = ids->own.samples, count = lookup->tables->spec.engine_count;
    REQUIRE(samples > 0 && samples <= lookup->max_samples);
    for (LookupEngine *engine = lookup->engines; engine < lookup->engines + count; engine++) {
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
    find_places(lookup, stream);
    for (int e = 0; e < count; e++) {
        features[e] = read_rows(&lookup->engines[e], stream, samples);
        gather_tokens(lookup, &lookup->engines[e], stream);
    }
}

void lookup_count_unseen(const Lookup *lookup, UnseenCount *counts) {
    for (int e = 0; e < lookup->tables->spec.engine_count; e++) {
        const LookupEngine *engine = &lookup->engines[e];
        const int32_t *places = engine->host_places.memory;
        for (int c = 0; c < engine_spec_columns(engine->own); c++) {
            ColumnKeys keys = engine->columns[c];
            UnseenCount count = counts[engine->own->columns[c]];
            count.cells += keys.cells;
            for (int i = keys.first; i < keys.end; i++) {
                bool real = engine->host.keys[i].table != TABLE_PADDING;
                count.ids += real;
                count.unseen += real & (places[i] < engine->store->rare_rows);
            }
            counts[engine->own->columns[c]] = count;
        }
    }
}

void lookup_embeddings(Lookup *lookup, Stream *stream, int column, const uint64_t *ids,
                       int64_t count, float *out) {
    const EmbeddingSpec *spec = &lookup->tables->spec;
    const TableSpec *table = spec_column_table(spec, column);
    LookupEngine *engine = &lookup->engines[table->engine];
    Vectors rows = {.pitch = engine_pitch(engine->own, TYPE_F32), .type = TYPE_F32};
    rows.base = buffer_fit(lookup->device, &lookup->embeddings,
                           (size_t)lookup->max_samples * (size_t)rows.pitch, "embeddings");
    for (int64_t first = 0; first < count; first += lookup->max_samples) {
        int some = (int)MIN(count - first, lookup->max_samples);
        for (int e = 0; e < spec->engine_count; e++) {
            begin_list(lookup, &lookup->engines[e], 0, e == table->engine ? some : 0);
        }
        list_ids(lookup, engine, column, ids + first, some, 1);
        engine->single_count = some;
        find_places(lookup, stream);
        gather_singles(engine, stream, rows);
        stream_sync(stream);
        for (int i = 0; i < some; i++) {
            memcpy(out + (first + i) * table->dim, vector_at(rows, i),
                   (size_t)table->dim * sizeof *out);
        }
    }
}
