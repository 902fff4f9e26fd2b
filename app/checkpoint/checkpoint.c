#include "app/checkpoint/checkpoint.h"

#include "app/checkpoint/checksum.h"
#include "app/checkpoint/chunk.h"
#include "app/checkpoint/parts.h"
#include "embedding/transfer.h"
#include "runtime/files.h"
#include "runtime/memory.h"

#include <stdio.h>
#include <stdlib.h>

static uint64_t sum_digest(uint64_t part) {
    return (uint64_t)world_sum((int64_t)part);
}

uint64_t checkpoint_digest(Model *model) {
    uint64_t dense = dense_save(model, NULL, NULL);
    return sum_digest(dense + rows_save(model, NULL, NULL));
}

static void write_manifest(const Model *model, const ManifestFacts *facts, const char *directory) {
    Text text = manifest_format(model, facts);
    char *path = text_format("%s/manifest.yaml", directory);
    file_write(path, text.chars, text.length);
    free(path);
    text_free(&text);
}

static char *begin_directory(const char *path) {
    char *partial = NULL;
    if (world_rank() == 0) {
        partial = file_begin(path);
        file_make_directory(partial);
    }
    world_broadcast_text(&partial, 0);
    if (!file_is_directory(partial)) {
        fail(EXIT_ERROR, "%s: rank %d does not see this directory; all ranks must share `output`",
             path, world_rank());
    }
    return partial;
}

uint64_t checkpoint_save(Model *model, const char *path, int64_t step, const char *progress) {
    char *partial = begin_directory(path);
    Destination to = {partial, path};
    int tables = model->layout.table_names.count, count = FILE_FIRST_EMBEDDING + world_size();
    FileRecord *files = NEW(FileRecord, count);
    uint64_t digest = dense_save(model, &to, files);
    digest = sum_digest(digest + rows_save(model, &to, files));
    FileRecord own = files[FILE_FIRST_EMBEDDING + world_rank()];
    world_all_gather(&own, files + FILE_FIRST_EMBEDDING, sizeof own);
    int64_t *rows = NEW(int64_t, tables);
    embedding_count_rows(model->embedding, rows);
    world_all_reduce(rows, (size_t)tables, TYPE_I64, REDUCE_SUM);
    if (world_rank() == 0) {
        write_manifest(model, &(ManifestFacts){step, digest, rows, files, count, progress},
                       partial);
        file_commit(partial, path);
    } else {
        free(partial);
    }
    world_barrier();
    free(rows);
    free(files);
    return digest;
}

double checkpoint_bytes(const Layout *layout, double rows, int ranks) {
    const double table_overhead = 2000, other_overhead = 40000; // HDF5's, and the manifest
    const EmbeddingSpec *spec = &layout->embedding;
    double row =
        8.0 + spec->dim * (double)type_size(spec->row_type) + 4.0 * embedding_state_width(spec);
    double dense = (double)net_footprint(&layout->net, 1).weights * 4 *
                   (1 + rule_state_count(layout->net.optimizer.rule));
    return rows * row + dense + table_overhead * spec->table_count * ranks + other_overhead;
}

double checkpoint_buffer_bytes(const Layout *layout, double rows, bool saving) {
    Chunk chunk = chunk_make(&layout->embedding, true, saving);
    double row = (double)(chunk.weight_bytes + chunk.state_bytes) + 16;
    return fmin(rows, (double)chunk_limit(&chunk)) * row * (saving ? 3 : 2);
}

// Links are resolved at once, since a run in progress moves them.
char *checkpoint_locate(const char *path) {
    if (!file_is_directory(path)) {
        fail(EXIT_INPUT, "%s: %s; a model is a run directory or a checkpoint directory", path,
             file_exists(path) ? "not a directory" : "no such directory");
    }
    char *found =
        file_exists_in(path, "checkpoints/best")     ? text_format("%s/checkpoints/best", path)
        : file_exists_in(path, "checkpoints/latest") ? text_format("%s/checkpoints/latest", path)
                                                     : text_copy(path);
    char *target = file_link_target(found);
    if (target && !strchr(target, '/')) {
        char *directory = file_directory_of(found);
        free(found);
        found = text_format("%s/%s", directory, target);
        free(directory);
    }
    free(target);
    return found;
}

// Sets *damage, and returns NULL, unless the manifest is there and as it was written.
static Manifest *read_manifest(const char *directory, bool alone, char **damage) {
    char *path = text_format("%s/manifest.yaml", directory), *text = NULL;
    if (alone || world_rank() == 0) {
        size_t length = 0;
        bool readable = file_exists(path) && file_size(path) <= DOCUMENT_MAX_BYTES;
        text = readable ? file_read(path, DOCUMENT_MAX_BYTES, &length) : NULL;
        if (text && !manifest_is_intact(text, length)) {
            free(text);
            text = NULL;
        }
    }
    if (!alone) {
        world_broadcast_text(&text, 0);
    }
    Manifest *manifest = text ? manifest_parse(text, strlen(text), path) : NULL;
    if (!manifest) {
        *damage = text_format("%s: the file is %s", path,
                              file_exists(path) ? "damaged or was edited: its checksum is wrong"
                                                : "missing; the checkpoint is damaged");
    }
    free(text);
    free(path);
    return manifest;
}

static Checkpoint *try_open(const char *path, bool alone, Failure *failure) {
    char *damage = NULL;
    Manifest *manifest = read_manifest(path, alone, &damage);
    damage = manifest ? checksum_verify(path, manifest, alone) : damage;
    if (!manifest || damage) {
        failure->status = EXIT_INPUT;
        snprintf(failure->message, sizeof failure->message, "%s", damage ? damage : path);
        free(damage);
        manifest_free(manifest);
        return NULL;
    }
    Checkpoint *checkpoint = NEW(Checkpoint, 1);
    *checkpoint = (Checkpoint){text_copy(path), manifest};
    for (int file = FILE_FIRST_EMBEDDING; file < manifest->file_count; file++) {
        char *name = manifest_file_path(path, file);
        names_add(&checkpoint->embedding_files, name);
        free(name);
    }
    return checkpoint;
}

Checkpoint *checkpoint_try(const char *path, Failure *damage) {
    return try_open(path, false, damage);
}

static Checkpoint *open_bare(const char *path) {
    Checkpoint *checkpoint = NEW(Checkpoint, 1);
    checkpoint->path = text_copy(path);
    Names entries = file_list(path);
    for (int i = 0; i < entries.count; i++) {
        const char *name = file_name_of(entries.items[i]);
        if (text_starts_with(name, "embedding-") && text_ends_with(name, ".h5")) {
            names_add(&checkpoint->embedding_files, entries.items[i]);
        }
    }
    names_free(&entries);
    if (checkpoint->embedding_files.count == 0) {
        fail(EXIT_INPUT, "%s: there is dense.h5, but no embedding-*.h5", path);
    }
    return checkpoint;
}

static Checkpoint *open_located(const char *path, bool allow_bare, bool alone) {
    Checkpoint *checkpoint;
    Failure damage;
    if (file_exists_in(path, "manifest.yaml")) {
        checkpoint = try_open(path, alone, &damage);
        if (!checkpoint) {
            fail(damage.status, "%s", damage.message);
        }
    } else if (!file_exists_in(path, "dense.h5")) {
        fail(EXIT_INPUT, "%s: %s", path,
             file_exists_in(path, "config.yaml") ? "this run has no checkpoint"
                                                 : "not a run or a checkpoint");
    } else if (!allow_bare) {
        fail(EXIT_INPUT,
             "%s: manifest.yaml is missing. To make a model of bare weights, train with "
             "train.init=%s train.steps=0",
             path, path);
    } else {
        checkpoint = open_bare(path);
    }
    return checkpoint;
}

Checkpoint *checkpoint_open(const char *path, bool allow_bare) {
    char *located = world_rank() == 0 ? checkpoint_locate(path) : NULL;
    world_broadcast_text(&located, 0);
    Checkpoint *checkpoint = open_located(located, allow_bare, false);
    free(located);
    return checkpoint;
}

Checkpoint *checkpoint_open_alone(const char *path) {
    char *located = checkpoint_locate(path);
    Checkpoint *checkpoint = open_located(located, false, true);
    free(located);
    return checkpoint;
}

void checkpoint_close(Checkpoint *checkpoint) {
    if (checkpoint) {
        manifest_free(checkpoint->manifest);
        names_free(&checkpoint->embedding_files);
        free(checkpoint->path);
        free(checkpoint);
    }
}

void checkpoint_load(const Checkpoint *checkpoint, Model *model, LoadParts parts) {
    dense_load(checkpoint, model, parts);
    rows_load(checkpoint, model, parts);
}

void weights_require_finite(const void *values, Type type, size_t count, const char *path,
                            const char *name) {
    for (size_t i = 0; i < count; i++) {
        if (!float_is_finite(typed_load(values, type, i))) {
            fail(EXIT_DIVERGED, "%s: /%s holds a weight that is not finite, at step 0", path, name);
        }
    }
}
