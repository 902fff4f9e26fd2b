#include "tests/support/rankings.h"

#include "app/model/model.h"
#include "app/ranking/items.h"
#include "embedding/store/mapped.h"
#include "tests/support/check.h"

typedef struct RankingCase {
    int items, dim, queries, k;
    const char *row_type;
} RankingCase;

typedef struct Catalogue {
    RankingCase size;
    Type type;
    const char *directory; // of the disk store
    uint64_t *ids;
    char *weights; // [items][dim] of `type`
    Queries queries;
} Catalogue;

static double weight_at(const Catalogue *all, int item, int column) {
    return typed_load(all->weights, all->type, (size_t)item * all->size.dim + column);
}

// Some items are equal, some differ by a rounding, and one is zero.
static void draw_items(Catalogue *all, Dice *dice) {
    int dim = all->size.dim;
    all->ids = NEW(uint64_t, all->size.items);
    all->weights = memory_alloc((size_t)all->size.items * dim, type_size(all->type));
    for (int item = 0; item < all->size.items; item++) {
        all->ids[item] = item == 1 ? UINT64_MAX : item == 2 ? 0 : dice_bits(dice);
        int kind = item < 4 ? 0 : dice_between(dice, 0, 2), like = dice_between(dice, 1, 3);
        for (int c = 0; item > 0 && c < dim; c++) {
            double value = kind == 0 ? dice_normal(dice)
                                     : weight_at(all, like, c) *
                                           (1 + (kind - 1) * 0x1p-22 * dice_normal(dice));
            typed_store(all->weights, all->type, (size_t)item * dim + c, (float)value);
        }
    }
}

// The first is zero, and the second leaves out most items, some of them twice.
static void draw_queries(Catalogue *all, Dice *dice) {
    int count = all->size.queries, dim = all->size.dim;
    float *vectors = NEW(float, (count * dim));
    int64_t *starts = NEW(int64_t, count + 1);
    uint64_t *left_out = NEW(uint64_t, 2 * all->size.items + 40 * count);
    for (int q = 0; q < count; q++) {
        for (int c = 0; q > 0 && c < dim; c++) {
            vectors[q * dim + c] = dice_normal(dice) / sqrtf((float)dim);
        }
        starts[q + 1] = starts[q] + (q == 1 ? 2 * all->size.items : dice_between(dice, 0, 40));
        for (int64_t i = starts[q]; i < starts[q + 1]; i++) {
            left_out[i] = all->ids[dice_between(dice, 0, all->size.items - 1)];
        }
    }
    all->queries =
        (Queries){.count = count, .vectors = vectors, .starts = starts, .left_out = left_out};
}

// The table C1 gets the items, and C2 among them rows that must not be ranked.
static void import_items(const Catalogue *all, Model *model, bool backward) {
    const Comm *comm = model->platform->comm;
    size_t bytes = (size_t)all->size.dim * type_size(all->type);
    RowChunk chunk = {.tables = NEW(int32_t, 2 * all->size.items),
                      .ids = NEW(uint64_t, 2 * all->size.items),
                      .weights = memory_alloc(2 * (size_t)all->size.items, bytes)};
    for (int i = 0; i < 2 * all->size.items; i++) {
        int item = backward ? all->size.items - 1 - i / 2 : i / 2, table = i % 2;
        uint64_t id = all->ids[item] ^ (uint64_t)table << 20;
        if (embedding_owner(table, id, comm->size) == comm->rank && (table == 0 || item % 5 == 0)) {
            memcpy((char *)chunk.weights + chunk.count * bytes, all->weights + item * bytes, bytes);
            chunk.tables[chunk.count] = table;
            chunk.ids[chunk.count++] = id;
        }
    }
    CHECK(chunk.count == 0 || tables_import(model->tables, &chunk) < 0);
}

static void rank_in(const Catalogue *all, const Comm *comm, const char *device, const char *store,
                    bool backward, Ranked *best) {
    AUTO_SCOPE;
    bool mapped = text_equals(store, "mapped");
    Names keys = names_of((const char *[]){
        text_format("model.embedding_dim=%d", all->size.dim),
        text_format("embedding.store=%s", mapped ? "device" : store),
        text_format("embedding.row_type=%s", all->size.row_type),
        text_format("embedding.directory=%s", all->directory), "embedding.min_count=2", NULL});
    Schema schema = {.label_count = 1};
    schema_number_columns(&schema.sparse, "C", 2);
    schema_set_id_format(&schema, ID_AUTO);
    Platform *platform = platform_open(comm, &(PlatformSpec){.device = device});
    Model *model =
        model_create(platform, config_load(NULL, &keys), &schema, &(Transform){0}, MODEL_SCORE);
    TableRows rows[2] = {{.count = all->size.items, .ids = all->ids, .weights = all->weights}};
    if (mapped) {
        CHECK(store_map(model->tables->stores.items, rows, 2, comm->rank, comm->size) < 0);
    } else {
        import_items(all, model, backward);
    }
    rank_items(platform, stream_create(platform->device, false), model->tables, 0, &all->queries,
               all->size.k, best);
}

static double cosine(const Catalogue *all, int query, int item) {
    double product = 0, squares = 0;
    for (int c = 0; c < all->size.dim; c++) {
        product += weight_at(all, item, c) * all->queries.vectors[query * all->size.dim + c];
        squares += weight_at(all, item, c) * weight_at(all, item, c);
    }
    return product / fmax(sqrt(squares), 1e-6);
}

static void check_list(const Catalogue *all, int query, const Ranked *best) {
    int k = all->size.k, listed = 0, found = 0;
    for (; listed < k && !isnan(best[listed].score); listed++) {
        const Ranked *own = best + listed;
        CHECK(listed == 0 || own[-1].score > own->score ||
              (own[-1].score == own->score && own[-1].id < own->id));
    }
    for (int item = 0; item < all->size.items; item++) {
        bool left_out = false;
        for (int64_t i = all->queries.starts[query]; i < all->queries.starts[query + 1]; i++) {
            left_out |= all->queries.left_out[i] == all->ids[item];
        }
        int place = 0;
        while (place < listed && best[place].id != all->ids[item]) {
            place++;
        }
        double score = cosine(all, query, item);
        if (place < listed) {
            CHECK(!left_out);
            CHECK_NEAR(best[place].score, score, 1e-6);
            found++;
        } else if (!left_out) {
            CHECK(listed == k && score < best[k - 1].score + 1e-6);
            CHECK(query > 0 || all->ids[item] > best[k - 1].id);
        }
    }
    CHECK(found == listed);
}

void rankings_check(const Comm *comm, const char *device) {
    static const RankingCase cases[] = {{5000, 50, 300, 10, "fp32"},
                                        {700, 3, 7, 333, "bf16"},
                                        {2, 130, 3, 5, "fp16"},
                                        {1500, 16, 2, 1, "fp32"}};
    static const char *const stores[] = {"device", "host", "disk", "mapped"};
    const char *directory = check_directory();
    for (const RankingCase *size = cases; size < cases + COUNT_OF(cases); size++) {
        AUTO_SCOPE;
        Dice dice = {.state = 1};
        Catalogue all = {.size = *size,
                         .directory = directory,
                         .type = text_equals(size->row_type, "fp32")   ? TYPE_F32
                                 : text_equals(size->row_type, "bf16") ? TYPE_BF16
                                                                       : TYPE_F16};
        draw_items(&all, &dice);
        draw_queries(&all, &dice);
        size_t places = (size_t)size->queries * size->k;
        Ranked *expected = NEW(Ranked, places), *best = NEW(Ranked, places);
        rank_in(&all, &comm_alone, "cpu", "device", true, expected);
        for (int query = 0; comm->rank == 0 && query < size->queries; query++) {
            check_list(&all, query, expected + (size_t)query * size->k);
        }
        for (int s = 0; s < COUNT_OF(stores) - !text_equals(device, "cpu"); s++) {
            rank_in(&all, comm, device, stores[s], false, memset(best, 0, places * sizeof *best));
            CHECK_THAT(comm->rank > 0 || memcmp(best, expected, places * sizeof *best) == 0,
                       "%d items in the %s store of %s", size->items, stores[s], device);
        }
    }
}
