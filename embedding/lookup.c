#include "embedding/lookup_parts.h"

#include "embedding/store/cache.h"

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
        lookup_list_samples(lookup, stream, engine, ids);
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
            lookup_list_ids(lookup, &lookup->engines[e], column, ids + first,
                            e == table->engine ? some : 0);
        }
        find_places(lookup, stream);
        gather_singles(engine, stream, rows);
        stream_sync(stream);
        for (int i = 0; i < some; i++) {
            memcpy(out + (first + i) * table->dim, vector_at(rows, i),
                   (size_t)table->dim * sizeof *out);
        }
    }
}
