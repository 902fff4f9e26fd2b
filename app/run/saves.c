#include "app/run/saves.h"

#include "app/outputs/run_files.h"
#include "app/run/directory.h"
#include "runtime/base/files.h"
#include "runtime/base/log.h"
#include "runtime/base/partial.h"

#include <errno.h>
#include <unistd.h>

static char *entry_path(const Saves *saves, const char *name) {
    return text_format("%s/checkpoints/%s", saves->output, name);
}

char *saves_path(const Saves *saves, int64_t step) {
    return text_format("%s/checkpoints/step-%lld", saves->output, (long long)step);
}

static bool is_copied_link(const char *path) {
    return !file_link_target(path) && file_is_directory(path);
}

// A copy of the run may hold a checkpoint only where its link was.
static void name_by_step(const Saves *saves, const char *link) {
    char *path = entry_path(saves, link);
    Manifest *manifest = is_copied_link(path) ? manifest_peek(path) : NULL;
    char *own = manifest ? saves_path(saves, manifest->step) : NULL;
    if (own && file_is_absent(own)) {
        file_rename(path, own);
    }
    manifest_free(manifest);
}

Saves saves_open(const Comm *comm, const char *output) {
    Saves saves = {.comm = comm, .output = output};
    if (comm->rank == 0) {
        name_by_step(&saves, "latest");
        name_by_step(&saves, "best");
        saves.steps = run_files_steps(entry_path(&saves, ""), &saves.count);
    }
    return saves;
}

static void set_aside(const Saves *saves, const char *path) {
    char *first = text_format("%s/checkpoints/damaged-%s", saves->output, file_name_of(path));
    char *aside = file_is_absent(first) ? text_copy(first) : file_unused_name(first);
    directory_remove_summary(saves->output);
    file_rename(path, aside);
    log_info("the damaged checkpoint is now %s, and may be deleted", aside);
}

Checkpoint *saves_open_latest(Saves *saves) {
    Checkpoint *checkpoint = NULL;
    int left = (int)comm_sum(saves->comm, saves->count);
    while (left > 0 && !checkpoint) {
        char *path = saves_path(
            saves, comm_sum(saves->comm, saves->comm->rank == 0 ? saves->steps[left - 1] : 0));
        Failure damage;
        checkpoint = checkpoint_try(saves->comm, path, &damage);
        if (!checkpoint && --left == 0) {
            fail(EXIT_INPUT,
                 "%s. The run has no earlier checkpoint; restore this one, or choose another "
                 "output to start again",
                 damage.message);
        }
        if (!checkpoint) {
            log_warning("%s; falling back to the checkpoint before", damage.message);
        }
    }
    for (; saves->count > left; saves->count--) {
        set_aside(saves, saves_path(saves, saves->steps[saves->count - 1]));
    }
    if (checkpoint && saves->comm->rank == 0) {
        partial_sweep_one(manifest_path(checkpoint->path));
    }
    return checkpoint;
}

// Where the file system has no links, readers go by the manifests.
static void link_step(const Saves *saves, const char *name, int64_t step) {
    char *link = entry_path(saves, name), *target = saves_path(saves, step);
    char *current = file_link_target(link);
    if (is_copied_link(link) && !checkpoint_remove(link)) {
        // A job is reading it, and a later call comes back to it.
    } else if (!file_exists(target)) {
        unlink(link);
    } else if (!current || strcmp(current, file_name_of(target)) != 0) {
        Partial partial = partial_name(link);
        if (symlink(file_name_of(target), partial.path) == 0) {
            partial_commit(&partial);
        } else if (errno == EPERM || errno == EOPNOTSUPP || errno == ENOSYS) {
            partial_discard(&partial);
            unlink(link);
        } else {
            file_fail_to_write(link);
        }
    }
}

static void restore_link(const Saves *saves, const char *name, int64_t step) {
    char *link = entry_path(saves, name);
    if (!file_is_directory(link)) {
        link_step(saves, name, step);
    }
}

void saves_restore_links(const Saves *saves, int64_t latest, int64_t best) {
    if (saves->comm->rank == 0) {
        restore_link(saves, "latest", latest);
        restore_link(saves, "best", best);
    }
}

// Returns whether pruning is done with it.
static bool prune(const Saves *saves, int64_t step) {
    char *path = saves_path(saves, step);
    bool spared = run_files_of_checkpoint(path).has_foreign;
    if (spared) {
        log_warning("%s is not pruned, as it holds files that are not the checkpoint's", path);
    }
    return spared || checkpoint_remove(path);
}

void saves_tidy(Saves *saves, int64_t latest, int64_t best, int keep) {
    if (saves->comm->rank != 0) {
        return;
    }
    if (latest >= 0 && (saves->count == 0 || saves->steps[saves->count - 1] < latest)) {
        saves->steps = memory_resize(saves->steps, (size_t)saves->count + 1, sizeof latest);
        saves->steps[saves->count++] = latest;
    }
    Scope *scope = scope_open();
    link_step(saves, "latest", latest);
    link_step(saves, "best", best);
    int old = keep > 0 ? MAX(saves->count - keep, 0) : 0, left = 0;
    for (int i = 0; i < old; i++) {
        if (saves->steps[i] == best || !prune(saves, saves->steps[i])) {
            saves->steps[left++] = saves->steps[i];
        }
    }
    scope_end(&scope);
    if (left < old) {
        memmove(saves->steps + left, saves->steps + old, (size_t)keep * sizeof latest);
        saves->count = left + keep;
    }
}
