#include "app/outputs/run_files.h"

#include "runtime/base/files.h"
#include "runtime/base/partial.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

// The number in PREFIX NUMBER SUFFIX, written without a sign or leading zeros; or -1.
static int64_t number_between(const char *name, const char *prefix, const char *suffix) {
    if (!text_starts_with(name, prefix)) {
        return -1;
    }
    const char *number = name + strlen(prefix);
    size_t digits = strspn(number, "0123456789");
    bool plain = digits > 0 && digits < 19 && (number[0] != '0' || digits == 1);
    return plain && strcmp(number + digits, suffix) == 0 ? strtoll(number, NULL, 10) : -1;
}

int64_t run_files_step(const char *name) {
    return number_between(name, "step-", "");
}

int64_t *run_files_steps(const char *checkpoints, int *count) {
    bool there = !file_is_absent(checkpoints) && file_is_directory(checkpoints);
    AUTO(names_free) Names paths = there ? file_list(checkpoints) : (Names){0};
    int64_t *steps = NEW(int64_t, paths.count);
    *count = 0;
    for (int i = 0; i < paths.count; i++) {
        steps[*count] = run_files_step(file_name_of(paths.items[i]));
        *count += steps[*count] >= 0;
    }
    return steps;
}

bool run_files_is_events(const char *name) {
    return text_starts_with(name, RUN_EVENTS_PREFIX) && text_ends_with(name, RUN_EVENTS_SUFFIX);
}

static bool starts_with_in(const char *directory, const char *name, const char *prefix) {
    AUTO_FREE char *path = text_format("%s/%s", directory, name);
    return file_starts_with(path, prefix);
}

bool run_files_mark_a_checkpoint(const char *path) {
    return starts_with_in(path, "manifest.yaml", "version: ") &&
           !file_is_absent_in(path, "dense.h5");
}

// Users copy config.yaml about, so that alone tells nothing.
bool run_files_mark_a_run(const char *directory) {
    if (file_is_absent(directory) || !file_is_directory(directory)) {
        return false;
    }
    AUTO_SCOPE;
    char *checkpoints = text_format("%s/checkpoints", directory);
    bool found = (starts_with_in(directory, "metrics.jsonl", "{ \"step\": ") ||
                  starts_with_in(directory, "metrics.jsonl", "{\"step\": ")) &&
                 starts_with_in(directory, "config.yaml", RUN_CONFIG_HEADER);
    Names paths = found ? (Names){0} : file_list(directory);
    for (int i = 0; i < paths.count; i++) {
        found |= run_files_is_events(file_name_of(paths.items[i]));
    }
    paths = !found && file_is_directory(checkpoints) ? file_list(checkpoints) : (Names){0};
    for (int i = 0; !found && i < paths.count; i++) {
        found = run_files_step(file_name_of(paths.items[i])) >= 0 &&
                run_files_mark_a_checkpoint(paths.items[i]);
    }
    return found;
}

static bool is_checkpoint_file(const char *name) {
    return TEXT_ANY(text_equals, name, "manifest.yaml", "dense.h5", "optimizer.h5") ||
           number_between(name, "embedding-", ".h5") >= 0;
}

bool run_files_include(const char *path) {
    const char *name = file_name_of(path);
    AUTO_FREE char *directory = file_directory_of(path), *above = file_directory_of(directory);
    bool at_top = run_files_is_events(name) || number_between(name, "config.yaml.", "") >= 0 ||
                  TEXT_ANY(text_equals, name, "config.yaml", "metrics.jsonl", "summary.json",
                           "checkpoints", "stop", ".lock");
    bool is_checkpoint =
        strcmp(file_name_of(directory), "checkpoints") == 0 &&
        (run_files_step(name) >= 0 || strcmp(name, "best") == 0 || strcmp(name, "latest") == 0);
    return at_top          ? run_files_mark_a_run(directory)
           : is_checkpoint ? run_files_mark_a_run(above)
                           : is_checkpoint_file(name) && run_files_mark_a_checkpoint(directory);
}

CheckpointEntries run_files_of_checkpoint(const char *path) {
    DIR *directory = opendir(path);
    if (!directory && errno != ENOTDIR && errno != ENOENT) {
        file_fail_to_read(path);
    }
    CheckpointEntries entries = {.has_foreign = !directory && errno == ENOTDIR};
    for (struct dirent *entry; directory && (entry = readdir(directory));) {
        const char *name = entry->d_name;
        if (is_checkpoint_file(name)) {
            entries.has_own = true;
        } else if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
                   !(text_starts_with(name, ".manifest.yaml.") && partial_is_name(name))) {
            entries.has_foreign = true;
        }
    }
    if (directory) {
        closedir(directory);
    }
    return entries;
}
