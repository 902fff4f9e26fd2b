#include "app/load/live.h"

#include "app/load/fill.h"
#include "app/model/unseen.h"
#include "runtime/base/heartbeat.h"

#include <sys/mman.h>
#include <unistd.h>

static void unmap_counter(void *counter, UNUSED void *unused) {
    munmap(counter, sizeof(int64_t));
}

LiveModel *live_create(LoadedModel loaded) {
    REQUIRE(loaded.model->platform->comm->size == 1);
    LiveModel *live = NEW(LiveModel, 1);
    *live = (LiveModel){.model = loaded.model, .manifest = loaded.manifest, .process = getpid()};
    if (loaded.model->layout.embedding.store == STORE_DISK) {
        void *counter =
            mmap(NULL, sizeof(int64_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        if (counter == MAP_FAILED) {
            fail(EXIT_ERROR, "out of memory: cannot map a page");
        }
        scope_hold(scope_current(), unmap_counter, counter, NULL);
        live->shared_deltas = counter;
    }
    return live;
}

static void check_whole(const LiveModel *live) {
    if (live->torn) {
        fail(EXIT_ERROR, "the model's device or disk failed while it took a delta; load it again");
    }
    if (live->shared_deltas && *live->shared_deltas != live->deltas) {
        fail(EXIT_ERROR,
             "the process that this one was forked from has applied a delta to the disk "
             "store that they share; load the model in each process");
    }
}

void live_enter(LiveModel *live, GateVisit *visit) {
    gate_enter(&live->gate, visit);
    check_whole(live);
}

void live_leave(const LiveModel *live) {
    check_whole(live);
    fail_pop();
}

// All that a delta brings, checked and ready to be copied.
typedef struct StagedDelta {
    const Exported *later;
    RowPatch *rows;
    const void **rare_rows; // by table, or NULL
    Net net;
    IdTexts *item_texts;
    TableChanges items; // of the table that those belong to
    double *unseen;     // by column
} StagedDelta;

static RowPatch *prepare_rows(const LiveModel *live, const Delta *delta, Device *device) {
    const EmbeddingSpec *spec = &live->model->layout.embedding;
    TableChanges *changes = NEW(TableChanges, spec->table_count);
    for (int t = 0; t < spec->table_count; t++) {
        changes[t] = delta_table(delta, &spec->tables[t]);
    }
    RowPatch *patch = patch_open(live->model->tables, device, changes);
    for (int t = 0; t < spec->table_count; t++) {
        const char *table = spec->tables[t].name;
        PatchCount count = patch_count(patch, t);
        if (count.evicted != changes[t].evicted_count ||
            manifest_table_rows(live->manifest, table) + count.added - count.evicted !=
                manifest_table_rows(delta->later.manifest, table)) {
            fail_damaged_export(
                delta->later.tensors.path,
                "its ids do not lead from the rows of the table %s to those of the new model",
                table);
        }
    }
    patch_prepare(patch);
    return patch;
}

static StagedDelta prepare(const LiveModel *live, const Delta *delta) {
    const Model *model = live->model;
    const Layout *layout = &model->layout;
    Device *device = device_share(model->platform->device);
    StagedDelta staged = {.later = &delta->later,
                          .rare_rows = NEW(const void *, layout->embedding.table_count),
                          .net = net_create(model->platform->comm, device, &layout->net),
                          .item_texts = id_texts_create(),
                          .items = delta_table(delta, layout->tables),
                          .unseen = unseen_read_shares(layout, delta->later.unseen)};
    exported_load_network(staged.later, &staged.net);
    if (model->net.weights.panels) {
        weights_pack(&staged.net.weights, staged.net.graph);
    }
    for (int t = 0; t < layout->embedding.table_count; t++) {
        staged.rare_rows[t] = exported_rare_row(staged.later, &layout->tables[t]);
    }
    exported_load_texts(staged.later, model, staged.item_texts);
    staged.rows = prepare_rows(live, delta, device);
    exported_refuse_others(staged.later, model,
                           layout->embedding.table_count + 2 * (staged.item_texts->count > 0));
    return staged;
}

// Sessions and their graphs hold the weights' addresses, so those stay.
static void commit(LiveModel *live, const StagedDelta *staged) {
    Model *model = live->model;
    Manifest *manifest = live->manifest;
    const Manifest *later = staged->later->manifest;
    patch_commit(staged->rows);
    for (int t = 0; t < model->layout.embedding.table_count; t++) {
        if (staged->rare_rows[t]) {
            serving_set_rare(model->tables, t, staged->rare_rows[t],
                             later->config->embedding.row_type);
        }
    }
    weights_copy(&model->net.weights, &staged->net.weights, model->net.graph);
    id_texts_remove(model->item_texts, staged->items.evicted, staged->items.evicted_count);
    id_texts_add_all(model->item_texts, staged->item_texts);
    for (int c = 0; c < model->layout.columns.count; c++) {
        model->unseen[c].in_validation = staged->unseen[c];
    }
    for (int t = 0; t < manifest->tables.count; t++) {
        manifest->table_rows[t] = manifest_table_rows(later, manifest->tables.items[t]);
    }
    manifest->step = later->step;
    manifest->digest = later->digest;
}

static void restore_observer(void *observer) {
    heartbeat_observe(*(HeartbeatObserver *)observer);
}

// The caller gets no turn meanwhile, in which it could stop the work or score.
static void switch_over(LiveModel *live, const StagedDelta *staged) {
    gate_close(&live->gate);
    HeartbeatObserver observer = heartbeat_observe(NULL);
    fail_push(restore_observer, &observer);
    device_drain(live->model->platform->device);
    patch_reserve(staged->rows);
    id_texts_reserve(live->model->item_texts, staged->item_texts);
    if (live->shared_deltas) {
        *live->shared_deltas = ++live->deltas;
    }
    live->torn = true;
    commit(live, staged);
    live->torn = false;
    fail_pop();
    fail_pop();
}

void live_apply(LiveModel *live, const Delta *delta) {
    GateVisit visit;
    gate_begin_change(&live->gate, &visit);
    check_whole(live);
    if (live->shared_deltas && getpid() != live->process) {
        fail(EXIT_ERROR,
             "a forked process shares the model's disk store, so it cannot apply a delta; "
             "load the model in each process");
    }
    delta_check_base(delta, live->manifest, live->model->layout.embedding.row_type,
                     "the loaded model");
    StagedDelta staged = prepare(live, delta);
    switch_over(live, &staged);
    fail_pop();
}
