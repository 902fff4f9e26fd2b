#include "embedding/lookup_parts.h"

#include "runtime/base/memory.h"

// The ids that a bag is taken to have at first. Longer ones make the buffers grow.
enum { USUAL_BAG = 8 };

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

void lookup_fit_keys(Device *device, LookupEngine *engine, int samples, int64_t keys) {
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

void lookup_fit_list(const Lookup *lookup, const EngineSpec *own, LookupList *list, int64_t keys,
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
        lookup_fit_list(lookup, &lookup->tables->engines[engine], &lookup->tokens[list], tokens,
                        tokens);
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
        lookup_fit_keys(device, engine, max_samples,
                        max_samples * (singles + USUAL_BAG * (bags + own->spec.list_count)));
    }
    open_lists(lookup);
    return lookup;
}
