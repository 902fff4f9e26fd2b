// Opens a checkpoint, and keeps its run from pruning it while it is open.
#include "app/checkpoint/checkpoint.h"

#include "app/checkpoint/checksum.h"
#include "app/checkpoint/locate.h"
#include "runtime/base/clock.h"
#include "runtime/base/files.h"
#include "runtime/base/lock.h"
#include "runtime/base/partial.h"

#include <errno.h>
#include <fcntl.h>

// Sets *damage, and returns NULL, unless the manifest is there and as it was written.
static Manifest *read_manifest(const Comm *comm, const char *directory, char **damage) {
    char *path = manifest_path(directory);
    AUTO_FREE char *text = comm->rank == 0 ? manifest_read(path).chars : NULL;
    comm_broadcast_text(comm, &text);
    Manifest *manifest = text ? manifest_parse(text, strlen(text), path) : NULL;
    if (manifest && !manifest->files) {
        node_fail(manifest->root, "the key `files` is missing");
    }
    if (!manifest) {
        *damage =
            text_format("%s: the file is %s", path,
                        file_is_absent(path) ? "missing; the checkpoint is damaged"
                                             : "damaged or was edited: its checksum is wrong");
    }
    return manifest;
}

Checkpoint *checkpoint_try(const Comm *comm, const char *path, Failure *failure) {
    char *damage = NULL;
    Manifest *manifest = read_manifest(comm, path, &damage);
    damage = manifest ? checksum_verify(comm, path, manifest) : damage;
    if (!manifest || damage) {
        failure->status = EXIT_INPUT;
        snprintf(failure->message, sizeof failure->message, "%s", damage ? damage : path);
        manifest_free(manifest);
        return NULL;
    }
    Checkpoint *checkpoint = NEW(Checkpoint, 1);
    *checkpoint =
        (Checkpoint){.comm = comm, .path = text_copy(path), .manifest = manifest, .hold = -1};
    for (int file = FILE_FIRST_EMBEDDING; file < manifest->file_count; file++) {
        names_add(&checkpoint->embedding_files, manifest_file_path(path, file));
    }
    return checkpoint;
}

static Checkpoint *open_bare(const Comm *comm, const char *path) {
    Checkpoint *checkpoint = NEW(Checkpoint, 1);
    *checkpoint = (Checkpoint){.comm = comm, .path = text_copy(path), .hold = -1};
    Names entries = file_list(path);
    for (int i = 0; i < entries.count; i++) {
        const char *name = file_name_of(entries.items[i]);
        if (text_starts_with(name, "embedding-") && text_ends_with(name, ".h5")) {
            names_add(&checkpoint->embedding_files, entries.items[i]);
        }
    }
    if (checkpoint->embedding_files.count == 0) {
        fail(EXIT_INPUT, "%s: there is dense.h5, but no embedding-*.h5", path);
    }
    return checkpoint;
}

static Checkpoint *open_located(const Comm *comm, const char *path, bool allow_bare) {
    Checkpoint *checkpoint;
    Failure damage;
    if (!file_is_absent_in(path, "manifest.yaml")) {
        checkpoint = checkpoint_try(comm, path, &damage);
        if (!checkpoint && file_is_absent(path)) {
            fail(EXIT_ERROR, "%s: the checkpoint was removed while it was read", path);
        }
        if (!checkpoint) {
            fail(damage.status, "%s", damage.message);
        }
    } else if (!file_is_absent_in(path, "delta.json")) {
        fail(EXIT_INPUT,
             "%s: this is a delta, and not a model; `dlrm export BASE --apply %s -o DIR` makes one "
             "of it",
             path, path);
    } else if (file_is_absent_in(path, "dense.h5")) {
        fail(EXIT_INPUT, "%s: %s", path,
             file_is_absent_in(path, "config.yaml") ? "not a run or a checkpoint"
                                                    : "this run has no checkpoint");
    } else if (!allow_bare) {
        fail(EXIT_INPUT,
             "%s: manifest.yaml is missing. To make a model of bare weights, train with "
             "train.init=%s train.steps=0",
             path, path);
    } else {
        checkpoint = open_bare(comm, path);
    }
    return checkpoint;
}

// Readers lock dense.h5 for reading, and a run that prunes locks it for writing. Returns the
// descriptor, which is -1 without such a file, and sets *busy if the other side has it.
static int lock_checkpoint(const char *path, LockKind kind, bool *busy) {
    AUTO_FREE char *dense = manifest_file_path(path, FILE_DENSE);
    int descriptor = file_open(dense, (kind == LOCK_FOR_READING ? O_RDONLY : O_RDWR));
    *busy = descriptor >= 0 &&
            (lock_try(descriptor, kind) == LOCK_BUSY || !file_is_at(descriptor, dense));
    return descriptor;
}

// Where a run prunes the checkpoint first, its links lead to a newer one by then.
static char *locate_and_hold(const char *path, int *hold) {
    enum { MOST_TRIES = 1000 };
    for (int tries = 1;; tries++) {
        char *located = checkpoint_locate(path);
        bool busy;
        *hold = lock_checkpoint(located, LOCK_FOR_READING, &busy);
        if (tries == MOST_TRIES || (!busy && file_is_directory(located))) {
            return located;
        }
        file_close(*hold);
        clock_sleep(0.002);
    }
}

Checkpoint *checkpoint_open(const Comm *comm, const char *path, bool allow_bare) {
    int hold = -1;
    char *located = comm->rank == 0 ? locate_and_hold(path, &hold) : NULL;
    comm_broadcast_text(comm, &located);
    Checkpoint *checkpoint = open_located(comm, located, allow_bare);
    checkpoint->hold = hold;
    return checkpoint;
}

// It is renamed first, so that a kill leaves no half of a checkpoint under a whole one's name.
bool checkpoint_remove(const char *path) {
    bool busy;
    int descriptor = lock_checkpoint(path, LOCK_FOR_WRITING, &busy);
    Partial doomed = {0};
    if (!busy) {
        doomed = partial_name(path);
        if (rename(path, doomed.path) != 0 && errno != ENOENT) {
            file_fail_to_write(path);
        }
    }
    file_close(descriptor); // NFS would keep an open file, and so its directory
    if (!busy) {
        partial_discard(&doomed);
    }
    return !busy;
}

void checkpoint_close(Checkpoint *checkpoint) {
    if (checkpoint) {
        file_close(checkpoint->hold);
        manifest_free(checkpoint->manifest);
    }
}
