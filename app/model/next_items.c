#include "app/model/next_items.h"

#include "runtime/base/random.h"

#include <stdlib.h>

void next_items_choose_columns(const Config *config, const Schema *schema, Names *columns) {
    const Names *bags = &schema->bags;
    const char *times = config->model.times;
    if (schema->dense.count + schema->sparse.count > 0) {
        bool dense = schema->dense.count > 0;
        config_fail(config, dense ? "data.dense" : "data.sparse",
                    "HSTU reads only a list of items, and not the column '%s'; make this key []",
                    (dense ? &schema->dense : &schema->sparse)->items[0]);
    }
    if (bags->count != (times ? 2 : 1) || (times && schema_find(bags, times) != 1)) {
        config_fail(config, "data.bags",
                    "it must name one column, that of HSTU's items; model.times names their times");
    }
    if (times && schema->id_formats[1] == ID_HEX) {
        config_fail(config, "model.times",
                    "the data file has read this column as hex ids; convert it with this config");
    }
    if (times) {
        names_remove(columns, bags->items[1]);
    }
}

void next_items_add_lists(const Config *config, Layout *layout, ModelUse use) {
    EmbeddingSpec *spec = &layout->embedding;
    int64_t tokens = (int64_t)spec->max_samples * config->model.max_length;
    int candidates = model_candidates(&config->model);
    if (2 * tokens + candidates > EMBEDDING_MAX_BATCH_IDS) {
        config_fail(config, "model.max_length",
                    "with %d items and as many next ones, a rank's %d rows of a batch could pass "
                    "the limit of %d ids; lower this key or train.batch_size",
                    config->model.max_length, spec->max_samples, EMBEDDING_MAX_BATCH_IDS);
    }
    TokenList lists[NEXT_ITEM_LISTS] = {[LIST_INPUTS] = {.capacity = (int)tokens},
                                        [LIST_TARGETS] = {.capacity = (int)tokens},
                                        [LIST_CANDIDATES] = {.capacity = candidates}};
    spec->lists = memory_copy(lists, sizeof lists);
    spec->list_count = use == MODEL_TRAIN ? NEXT_ITEM_LISTS : 1;
}

// A row of the batch.
typedef struct Sequence {
    int row;
    IdSpan input;
    int to_times, times_end; // from an item's place among the ids to its time's; where those end
} Sequence;

// The rows that a rank takes, and what it does with them.
typedef struct RankShare {
    const Model *model;
    const Rows *rows;
    Sequence *sequences;
    int count;
    int tokens, all_tokens; // of this rank, and of the batch
    int capacity;
} RankShare;

// A row's last item is no input if something is to predict it.
static Sequence sequence_of(const Model *model, const Rows *rows, int row, bool has_target,
                            int most) {
    int bags = model->schema.bags.count;
    const int32_t *offsets = rows->bag_offsets + (ptrdiff_t)row * bags;
    return (Sequence){.row = row,
                      .input = span_newest(model->layout.tables, rows->bag_ids, offsets[0],
                                           MAX(offsets[1] - has_target, offsets[0]), most),
                      .to_times = offsets[1] - offsets[0],
                      .times_end = offsets[bags]};
}

static int longest_first(const void *left, const void *right) {
    const Sequence *a = left, *b = right;
    return a->input.length != b->input.length ? b->input.length - a->input.length : a->row - b->row;
}

// The longest go first, each to the rank with the least work among those that lack rows. Attention
// adds about as much to a token's work for each token before it as its layers do for 8 of its
// width.
static void deal(RankShare *share) {
    const Comm *comm = share->model->platform->comm;
    int all = share->count, width = share->model->config->model.embedding_dim;
    AUTO_FREE int64_t *work = NEW(int64_t, 2L * comm->size);
    int64_t *taken = work + comm->size;
    qsort(share->sequences, (size_t)all, sizeof(Sequence), longest_first);
    share->count = 0;
    for (int i = 0; i < all; i++) {
        int chosen = -1;
        for (int rank = 0; rank < comm->size; rank++) {
            int64_t rows =
                share_begin(all, rank + 1, comm->size) - share_begin(all, rank, comm->size);
            chosen =
                taken[rank] < rows && (chosen < 0 || work[rank] < work[chosen]) ? rank : chosen;
        }
        int64_t length = share->sequences[i].input.length;
        work[chosen] += length * (8L * width + length);
        taken[chosen]++;
        if (chosen == comm->rank) {
            share->sequences[share->count++] = share->sequences[i];
        }
    }
}

static int count_tokens(const RankShare *share) {
    int tokens = 0;
    for (int i = 0; i < share->count; i++) {
        tokens += share->sequences[i].input.length;
    }
    return tokens;
}

// Each token's item, or with `ahead` 1 the next one.
static TokenIds add_items(Packed *packed, const RankShare *share, int ahead) {
    uint64_t *ids = packed_take(packed, (size_t)share->capacity * sizeof *ids), *next = ids;
    for (const Sequence *s = share->sequences; s < share->sequences + share->count; s++) {
        for (int i = s->input.first; i < s->input.end; i++) {
            *next++ = share->rows->bag_ids[i + ahead];
        }
    }
    return (TokenIds){.ids = packed_on_device(packed, ids), .count = share->tokens};
}

// The same for their times. Where the next item has none, it is taken to come at once.
static const int64_t *add_times(Packed *packed, const RankShare *share, int ahead) {
    int64_t *times = packed_take(packed, (size_t)share->capacity * sizeof *times), *next = times;
    for (const Sequence *s = share->sequences; s < share->sequences + share->count; s++) {
        for (int i = s->input.first; i < s->input.end; i++) {
            *next++ = (int64_t)share->rows->bag_ids[MIN(i + s->to_times + ahead, s->times_end - 1)];
        }
    }
    return packed_on_device(packed, times);
}

static void add_inputs(Packed *packed, const RankShare *share, NetBatch *net) {
    AUTO_FREE IdSpan *spans = NEW(IdSpan, share->count);
    int32_t *numbers = packed_take(packed, (size_t)share->count * sizeof *numbers);
    int32_t *last = packed_take(packed, (size_t)share->count * sizeof *last);
    for (int i = 0, tokens = 0; i < share->count; i++) {
        spans[i] = share->sequences[i].input;
        numbers[i] = share->sequences[i].row;
        tokens += spans[i].length;
        last[i] = spans[i].length > 0 ? tokens - 1 : -1;
    }
    net->next.row_numbers = packed_on_device(packed, numbers);
    net->next.last_tokens = packed_on_device(packed, last);
    packed->histories[LIST_INPUTS] =
        packed_add_history(packed, spans, share->count, share->capacity);
    if (share->model->config->model.times) {
        net->next.times = add_times(packed, share, 0);
        net->next.next_times = add_times(packed, share, 1);
    }
}

static bool draws_candidates(const Session *session) {
    const ModelSpec *spec = &session->model->config->model;
    return spec->sampling == SAMPLING_BATCH || session->catalogue.count > spec->candidates;
}

static int count_candidates(const Session *session) {
    return draws_candidates(session) ? model_candidates(&session->model->config->model)
                                     : (int)session->catalogue.count;
}

// All items, or draws that are the same on all ranks.
static TokenIds add_candidates(Packed *packed, const Session *session, int64_t step) {
    const Catalogue *items = &session->catalogue;
    int count = count_candidates(session);
    uint64_t *ids = packed_take(packed, (size_t)count * sizeof *ids);
    uint64_t seed = hash_pair(random_seed_for(session->model->config->train.seed, "candidates"),
                              (uint64_t)step);
    bool draws = draws_candidates(session);
    for (int i = 0; i < count; i++) {
        ids[i] =
            items->ids[draws ? hash_pair(seed, (uint64_t)i) % (uint64_t)items->count : (uint64_t)i];
    }
    return (TokenIds){.ids = packed_on_device(packed, ids), .count = count};
}

static void add_targets(const Session *session, const RankShare *share, InFlightBatch *batch,
                        int64_t step) {
    Packed *packed = &batch->packed;
    float *scale = packed_take(packed, sizeof *scale);
    *scale = 1 / (float)MAX(share->all_tokens, 1);
    packed->lists[LIST_TARGETS] = add_items(packed, share, 1);
    packed->lists[LIST_CANDIDATES] = add_candidates(packed, session, step);
    batch->net.next.loss_scale = packed_on_device(packed, scale);
    batch->net.next.candidates = packed->lists[LIST_CANDIDATES].count;
}

Ids next_items_pack(const Session *session, const SessionPass *pass, InFlightBatch *batch) {
    enum { MOST_ARRAYS = 10, TOKEN_BYTES = 4 + 4 * 8, ROW_BYTES = 3 * 4 };
    const Model *model = session->model;
    const Rows *rows = &batch->input->rows;
    bool whole_batch = pass->mode != EMBEDDING_SCORE, trains = whole_batch && pass->execute;
    AUTO_FREE Sequence *sequences = NEW(Sequence, rows->count);
    RankShare share = {
        .model = model, .rows = rows, .sequences = sequences, .count = (int)rows->count};
    for (int row = 0; row < share.count; row++) {
        sequences[row] = sequence_of(model, rows, row, trains || pass->feed.labelled,
                                     pass->execute ? model->config->model.max_length : INT32_MAX);
    }
    share.all_tokens = count_tokens(&share);
    if (whole_batch && model->platform->comm->size > 1) {
        deal(&share);
    }
    share.tokens = count_tokens(&share);
    share.capacity = pass->execute ? capacity_tokens(model, share.tokens) : share.tokens;

    Packed *packed = &batch->packed;
    packed_restart(packed, session->device, MOST_ARRAYS,
                   TOKEN_BYTES * (size_t)share.capacity + ROW_BYTES * ((size_t)share.count + 1) +
                       (trains ? 8 * (size_t)count_candidates(session) : 0));
    memset(packed->lists, 0, (size_t)model->layout.embedding.list_count * sizeof *packed->lists);
    packed->lists[LIST_INPUTS] = add_items(packed, &share, 0);
    batch->net = (NetBatch){.rows = share.count,
                            .global_rows = batch->input->global_rows,
                            .histories = packed->histories,
                            .tokens = share.capacity};
    if (pass->execute) {
        add_inputs(packed, &share, &batch->net);
    }
    if (trains) {
        add_targets(session, &share, batch, pass->first_step + batch->number);
    }
    packed_send(packed, session->copy);
    return (Ids){.samples = share.count, .lists = packed->lists};
}
