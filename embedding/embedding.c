// Takes each call to all the engines, in their order.
#include "embedding/engine.h"

#include "embedding/store/cache_shares.h"
#include "optim/schedule.h"
#include "runtime/base/memory.h"

struct Embedding {
    EmbeddingTables *tables;
    Comm *comm;
    Engine **engines;
    int count;
    EmbeddingMode modes[PIPELINE_SLOTS];
    KeyList *lists; // of the batch that is being routed, by engine
    // Only where the tables' rates differ: [tables] on the device, and pinned for each slot.
    Rate *rates, *slot_rates;
};

static bool takes_part(const Embedding *embedding, int engine, int slot) {
    return store_takes_part(embedding->engines[engine]->store, embedding->modes[slot]);
}

// Runs its statement for each engine `e` that the slot's batch goes through.
#define EACH_ENGINE(e, embedding, slot)                                                \
    for (int e = 0; (e) < (embedding)->count; (e)++) /* NOLINT(*-macro-parentheses) */ \
        if (takes_part(embedding, e, slot))

Rate embedding_rate(const TableSpec *table, double factor, int64_t step) {
    return schedule_rate(&table->row.optimizer, factor * table->lr, step);
}

static bool same_rate(const TableSpec *a, const TableSpec *b) {
    const Optimizer *x = &a->row.optimizer, *y = &b->row.optimizer;
    return a->lr == b->lr && x->beta1 == y->beta1 && x->beta2 == y->beta2;
}

// An engine reads its keys' tables only if their rates differ.
static void choose_rates(Embedding *embedding, Engine *engine) {
    const EmbeddingSpec *spec = &engine->spec;
    const TableSpec *first = spec_column_table(spec, 0);
    for (int column = 1; column < engine_spec_columns(engine->own); column++) {
        engine->rate_by_table |= !same_rate(first, spec_column_table(spec, column));
    }
    if (!engine->rate_by_table && same_rate(first, &spec->tables[0])) {
        return;
    }
    if (!embedding->rates) {
        size_t bytes = (size_t)spec->table_count * sizeof(Rate);
        embedding->rates = device_alloc(engine->device, MEMORY_DEVICE, bytes, "rates");
        embedding->slot_rates =
            device_alloc(engine->device, MEMORY_PINNED, PIPELINE_SLOTS * bytes, "rates");
    }
    engine->rates = embedding->rates + (engine->rate_by_table ? 0 : spec->column_table[0]);
}

Embedding *embedding_create(EmbeddingTables *tables, Comm *comm, Device *device) {
    int count = tables->spec.engine_count;
    Embedding *embedding = NEW(Embedding, 1);
    *embedding = (Embedding){.tables = tables,
                             .comm = comm,
                             .engines = NEW(Engine *, count),
                             .count = count,
                             .lists = NEW(KeyList, count)};
    for (int e = 0; e < count; e++) {
        embedding->engines[e] =
            engine_create(&tables->engines[e], &tables->stores.items[e], comm, device);
        choose_rates(embedding, embedding->engines[e]);
    }
    return embedding;
}

void embedding_plan(Embedding *embedding, Stream *stream, int slot, const Ids *ids,
                    EmbeddingMode mode) {
    embedding->modes[slot] = mode;
    EACH_ENGINE(e, embedding, slot) {
        engine_plan(embedding->engines[e], stream, slot, ids, mode);
    }
}

int embedding_distinct_keys(Embedding *embedding, int slot) {
    int keys = 0;
    EACH_ENGINE(e, embedding, slot) {
        keys += engine_distinct_keys(embedding->engines[e], slot);
    }
    return keys;
}

static void each_engine(void (*work)(Engine *, Stream *, int), Embedding *embedding, Stream *stream,
                        int slot) {
    EACH_ENGINE(e, embedding, slot) {
        work(embedding->engines[e], stream, slot);
    }
}

void embedding_exchange_keys(Embedding *embedding, Stream *stream, int slot) {
    each_engine(engine_exchange_keys, embedding, stream, slot);
}

// Rows are found in all stores before any is placed, so that a full one changes nothing.
bool embedding_route(Embedding *embedding, Stream *stream, int slot, int64_t step) {
    EmbeddingMode mode = embedding->modes[slot];
    Stores *stores = &embedding->tables->stores;
    KeyList *lists = embedding->lists;
    EACH_ENGINE(e, embedding, slot) {
        lists[e] = engine_begin_route(embedding->engines[e], slot);
    }
    if (mode == EMBEDDING_SCORE && !stores->items->cache) { // other threads may share the stores
        EACH_ENGINE(e, embedding, slot) {
            const Engine *engine = embedding->engines[e];
            engine->ops->lookup(stream, &(LookupArgs){.index = engine->store->index,
                                                      .list = lists[e],
                                                      .counters = engine->missed});
        }
    } else {
        bool full = !stores_find(stores, stream, lists, mode);
        if (mode != EMBEDDING_SCORE && comm_max(embedding->comm, full)) {
            caches_refuse_if_small(stores, embedding->comm);
            return false;
        }
        EACH_ENGINE(e, embedding, slot) {
            store_place(&stores->items[e], stream, &lists[e], mode, step);
        }
    }
    each_engine(engine_end_route, embedding, stream, slot);
    return true;
}

Features embedding_features(const Embedding *embedding, int slot, int engine) {
    return engine_features(embedding->engines[engine], slot);
}

Features embedding_tokens(const Embedding *embedding, int slot, int list) {
    const EmbeddingSpec *spec = &embedding->tables->spec;
    int engine = spec_column_table(spec, spec->lists[list].column)->engine;
    return engine_tokens(embedding->engines[engine], slot, list);
}

void embedding_gather(Embedding *embedding, Stream *stream, int slot) {
    each_engine(engine_gather, embedding, stream, slot);
}

void embedding_exchange_rows(Embedding *embedding, Stream *stream, int slot) {
    each_engine(engine_exchange_rows, embedding, stream, slot);
}

void embedding_pool(Embedding *embedding, Stream *stream, int slot) {
    each_engine(engine_pool, embedding, stream, slot);
}

void embedding_reduce(Embedding *embedding, Stream *stream, int slot) {
    each_engine(engine_reduce, embedding, stream, slot);
}

void embedding_exchange_gradients(Embedding *embedding, Stream *stream, int slot) {
    each_engine(engine_exchange_gradients, embedding, stream, slot);
}

void embedding_begin_training(Embedding *embedding, Stream *stream) {
    for (int e = 0; e < embedding->count; e++) {
        stream_fill(stream, embedding->engines[e]->norm, 0, sizeof(RowsNorm));
    }
}

void embedding_set_rates(Embedding *embedding, Stream *stream, int slot, double factor,
                         int64_t step) {
    const EmbeddingSpec *spec = &embedding->tables->spec;
    if (embedding->rates) {
        Rate *rates = embedding->slot_rates + (ptrdiff_t)slot * spec->table_count;
        for (int table = 0; table < spec->table_count; table++) {
            rates[table] = embedding_rate(&spec->tables[table], factor, step);
        }
        stream_copy(stream, embedding->rates, rates, (size_t)spec->table_count * sizeof *rates);
    }
}

void embedding_gradient_norm(Embedding *embedding, Stream *stream, int slot, Step *step) {
    EACH_ENGINE(e, embedding, slot) {
        engine_gradient_norm(embedding->engines[e], stream, slot, step, e > 0);
    }
}

void embedding_update(Embedding *embedding, Stream *stream, int slot, Step *step) {
    EACH_ENGINE(e, embedding, slot) {
        engine_update(embedding->engines[e], stream, slot, step);
    }
}

void embedding_take_unseen(Embedding *embedding, int64_t *ids, int64_t *unseen) {
    const EmbeddingSpec *spec = &embedding->tables->spec;
    size_t columns = (size_t)spec->singles + (size_t)spec->bags;
    memset(ids, 0, columns * sizeof *ids);
    memset(unseen, 0, columns * sizeof *unseen);
    for (int e = 0; e < embedding->count; e++) {
        engine_take_unseen(embedding->engines[e], ids, unseen);
    }
    comm_all_reduce(embedding->comm, ids, columns, TYPE_I64, REDUCE_SUM);
    comm_all_reduce(embedding->comm, unseen, columns, TYPE_I64, REDUCE_SUM);
}
