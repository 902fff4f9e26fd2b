// Lists of tokens. To the ops, a list is a column of single ids with a sample for each token.
#include "embedding/engine.h"

typedef struct ListPlace {
    int number; // among the engine's
    TokenIds ids;
    int position; // of its first key in the plan
    int token;    // its first, among the capacities of the engine's lists
} ListPlace;

static bool next_list(const Engine *engine, const Ids *ids, ListPlace *list) {
    const EmbeddingSpec *spec = &engine->spec;
    if (list->number < 0) {
        list->position = ids->samples * spec->singles + ids->bag_id_count;
    } else {
        list->position += list->ids.count;
        list->token += spec->lists[list->number].capacity;
    }
    if (++list->number == spec->list_count) {
        return false;
    }
    list->ids = ids->lists[engine->own->lists[list->number]];
    return true;
}

#define EACH_LIST(list, engine, ids) /* NOLINTNEXTLINE(*-macro-parentheses) */ \
    for (ListPlace list = {.number = -1}; next_list(engine, ids, &(list));)

int64_t lists_count_ids(const Engine *engine, const Ids *ids) {
    int64_t count = 0;
    for (int list = 0; list < engine->spec.list_count; list++) {
        count += ids->lists[engine->own->lists[list]].count;
    }
    return count;
}

void lists_make_keys(Engine *engine, Stream *stream, const Slot *slot) {
    EACH_LIST(list, engine, &slot->ids) {
        engine->ops->make_keys(
            stream,
            &(MakeKeysArgs){.ids = {.samples = list.ids.count, .singles = list.ids.ids},
                            .counting = slot->mode == EMBEDDING_COUNT,
                            .singles = 1,
                            .column_table = engine->column_table + engine->columns + list.number,
                            .rules = engine->store->rules,
                            .keys = slot->batch.keys + list.position,
                            .sources = slot->batch.sources + list.position,
                            .first_source = first_token_source(&engine->spec) + list.token});
    }
}

void lists_index_tokens(Engine *engine, Stream *stream, const Slot *slot) {
    EACH_LIST(list, engine, &slot->ids) {
        engine->ops->index_features(
            stream, &(IndexFeaturesArgs){
                        .inverse = slot->batch.groups.inverse + list.position,
                        .index = slot->token_index + list.token,
                        .samples = MIN(list.ids.count, engine->spec.lists[list.number].capacity),
                        .singles = 1,
                        .first_key = first_key_vector(engine)});
    }
}

void lists_count_unseen(Engine *engine, Stream *stream, const Slot *slot) {
    EACH_LIST(list, engine, &slot->ids) {
        engine->ops->count_unseen(
            stream,
            &(CountUnseenArgs){.ids.samples = list.ids.count,
                               .singles = 1,
                               .keys = slot->batch.keys + list.position,
                               .inverse = slot->batch.groups.inverse + list.position,
                               .places = slot->batch.places,
                               .known = engine->store->rare_rows,
                               .counts = engine->unseen + 2L * (engine->columns + list.number)});
    }
}

Features engine_tokens(const Engine *engine, int slot, int list) {
    int token = 0;
    for (int own = 0; engine->own->lists[own] != list; own++) {
        token += engine->spec.lists[own].capacity;
    }
    Vectors gradient = engine_vectors(engine, engine->gradient, engine->spec.feature_type);
    return (Features){.vectors = engine->vectors.memory,
                      .index = engine->slots[slot].token_index + token,
                      .gradient = vector_at(gradient, first_token_source(&engine->spec) + token)};
}
