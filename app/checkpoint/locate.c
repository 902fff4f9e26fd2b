#include "app/checkpoint/locate.h"

#include "app/checkpoint/manifest.h"
#include "app/outputs/run_files.h"
#include "runtime/base/files.h"

// `path`, or NULL.
static char *if_directory(char *path) {
    return !file_is_absent(path) && file_is_directory(path) ? path : NULL;
}

// A link is resolved at once, since a run in progress moves it, and then removes what it led to.
static char *follow(const char *checkpoints, const char *name) {
    char *link = text_format("%s/%s", checkpoints, name), *found = NULL, *tried = NULL;
    for (char *target; !found && (target = file_link_target(link));) {
        bool moved = !tried || strcmp(tried, target) != 0;
        tried = target;
        if (!moved || strchr(target, '/')) {
            break;
        }
        found = if_directory(text_format("%s/%s", checkpoints, target));
    }
    return found ? found : if_directory(link);
}

static char *step_in(const char *checkpoints, int64_t step) {
    return if_directory(text_format("%s/step-%lld", checkpoints, (long long)step));
}

static char *find_latest(const char *checkpoints) {
    char *found = follow(checkpoints, "latest");
    if (!found) {
        int count;
        int64_t *steps = run_files_steps(checkpoints, &count);
        found = count > 0 ? step_in(checkpoints, steps[count - 1]) : NULL;
    }
    return found;
}

static char *find_best(const char *checkpoints) {
    char *found = follow(checkpoints, "best"), *latest = found ? NULL : find_latest(checkpoints);
    Manifest *manifest = latest ? manifest_peek(latest) : NULL;
    const YamlNode *best = manifest ? node_find(manifest->progress, "best_step") : NULL;
    if (best) {
        found = step_in(checkpoints, node_integer(best, -1, INT64_MAX));
    }
    manifest_free(manifest);
    return found;
}

char *checkpoint_locate_latest(const char *run) {
    return find_latest(text_format("%s/checkpoints", run));
}

// NULL unless `path` is the place of a run's link.
static char *locate_link(const char *path) {
    char *directory = file_directory_of(path);
    return text_equals(file_name_of(path), "best")     ? find_best(directory)
           : text_equals(file_name_of(path), "latest") ? find_latest(directory)
                                                       : NULL;
}

char *checkpoint_locate(const char *path) {
    char *plain = file_without_end_slashes(path);
    char *found = locate_link(plain);
    plain = found ? found : plain;
    if (!found && !file_is_directory(plain)) {
        fail(EXIT_INPUT, "%s: %s; a model is a run directory, a checkpoint directory or an export",
             path, file_is_absent(path) ? "no such directory" : "not a directory");
    }
    char *checkpoints = text_format("%s/checkpoints", plain);
    found = find_best(checkpoints);
    found = found ? found : find_latest(checkpoints);
    return found ? found : plain;
}
