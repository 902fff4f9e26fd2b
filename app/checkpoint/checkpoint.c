#include "app/checkpoint/checkpoint.h"

#include "app/checkpoint/parts.h"
#include "runtime/base/cleanup.h"
#include "runtime/base/files.h"
#include "runtime/base/partial.h"

static uint64_t sum_digest(const Comm *comm, uint64_t part) {
    return (uint64_t)comm_sum(comm, (int64_t)part);
}

uint64_t checkpoint_digest(Model *model) {
    AUTO_SCOPE;
    uint64_t digest = dense_digest(model);
    return sum_digest(model->platform->comm, digest + rows_digest(model));
}

static void write_manifest(const Model *model, const ManifestFacts *facts, const char *directory) {
    Text text = manifest_format(model, facts);
    partial_write_whole(manifest_path(directory), text.chars, text.length);
}

// Returns the hidden directory's path on every rank.
static char *begin_directory(const Comm *comm, const char *path, Partial *partial) {
    char *hidden = NULL;
    if (comm->rank == 0) {
        *partial = partial_name(path);
        cleanup_hold_off();
        file_make_directory(partial->path);
        fail_pop();
        hidden = text_copy(partial->path);
    }
    comm_broadcast_text(comm, &hidden);
    if (!file_is_directory(hidden)) {
        fail(EXIT_ERROR, "%s: rank %d does not see this directory; all ranks must share `output`",
             path, comm->rank);
    }
    return hidden;
}

uint64_t checkpoint_save(Model *model, const char *path, int64_t step, const char *progress) {
    const Comm *comm = model->platform->comm;
    AUTO_SCOPE;
    Partial partial;
    char *hidden = begin_directory(comm, path, &partial);
    Destination to = {.partial = hidden, .path = path};
    int tables = model->layout.table_names.count, count = FILE_FIRST_EMBEDDING + comm->size;
    FileRecord *files = NEW(FileRecord, count);
    dense_save(model, &to, files);
    uint64_t digest = dense_digest(model);
    digest = sum_digest(comm, digest + rows_save(model, step, &to, files));
    FileRecord own = files[FILE_FIRST_EMBEDDING + comm->rank];
    comm_all_gather(comm, &own, files + FILE_FIRST_EMBEDDING, sizeof own);
    int64_t *rows = NEW(int64_t, tables);
    tables_count_rows(model->tables, rows);
    comm_all_reduce(comm, rows, (size_t)tables, TYPE_I64, REDUCE_SUM);
    if (comm->rank == 0) {
        write_manifest(model,
                       &(ManifestFacts){.step = step,
                                        .digest = digest,
                                        .table_rows = rows,
                                        .files = files,
                                        .file_count = count,
                                        .progress = progress},
                       hidden);
        partial_commit(&partial);
    }
    comm_barrier(comm);
    return digest;
}

void checkpoint_set_progress(const char *path, const char *progress) {
    AUTO_SCOPE;
    char *name = manifest_path(path);
    Text text = manifest_read(name);
    if (text.chars) {
        manifest_set_progress(&text, progress);
        partial_write_whole(name, text.chars, text.length);
    }
}

Json *checkpoint_unseen_shares(const Checkpoint *checkpoint) {
    const YamlNode *members = node_find(checkpoint->manifest->progress, "last_metrics");
    AUTO_FREE char *object = text_format("{%s}", members ? node_text(members) : "");
    return json_get(json_parse(object, strlen(object)), "unseen");
}

void checkpoint_load(const Checkpoint *checkpoint, Model *model, LoadParts parts) {
    const Comm *comm = model->platform->comm;
    Scope *scope = scope_open();
    dense_load(checkpoint, model, parts);
    rows_load(checkpoint, model, parts);
    scope_end(&scope);
    comm_barrier(comm); // rank 0 holds the checkpoint for all
}

void weights_require_finite(const void *values, Type type, size_t count, const char *path,
                            const char *name) {
    for (size_t i = 0; i < count; i++) {
        if (!float_is_finite(typed_load(values, type, i))) {
            fail(EXIT_DIVERGED, "%s: /%s holds a weight that is not finite, at step 0", path, name);
        }
    }
}
