#include "app/run/directory.h"

#include "runtime/clock.h"
#include "runtime/files.h"
#include "runtime/log.h"
#include "runtime/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#define LOCK_WAIT_SECONDS 3.0 // for the ranks of a job that was killed a moment ago
#define CONFIG_HEADER "# The resolved config of this run, as dlrm wrote it.\n"

static void rename_or_fail(const char *from, const char *to) {
    if (rename(from, to) != 0) {
        fail(EXIT_ERROR, "%s: cannot write: %s", to, strerror(errno));
    }
}

void directory_remove(const char *output, const char *name) {
    if (world_rank() == 0) {
        char *path = text_format("%s/%s", output, name);
        file_remove(path);
        free(path);
    }
}

// Only names that file_begin gives to the run's own files.
static void remove_partial(const char *directory) {
    static const char *const own[] = {".step-", ".latest.", ".best.", ".config.yaml.",
                                      ".summary.json."};
    DIR *entries = opendir(directory);
    for (struct dirent *entry; entries && (entry = readdir(entries));) {
        for (int i = 0; i < COUNT_OF(own); i++) {
            if (text_starts_with(entry->d_name, own[i]) && strstr(entry->d_name, ".partial-")) {
                directory_remove(directory, entry->d_name);
            }
        }
    }
    if (entries) {
        closedir(entries);
    }
}

static void take_lock(int descriptor, const char *output) {
    char holder[160] = {0};
    double deadline = clock_seconds() + LOCK_WAIT_SECONDS;
    while (flock(descriptor, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK && errno != EINTR) {
            log_warning("%s: this file system has no locks, so nothing keeps a second job out",
                        output);
            return;
        }
        if (clock_seconds() > deadline) {
            bool known = pread(descriptor, holder, sizeof holder - 1, 0) > 0;
            fail(EXIT_INPUT,
                 "%s: locked, in use by another job (%s); wait for it, or choose another output",
                 output, known ? holder : "unknown");
        }
        clock_sleep(0.05);
    }
    char host[100] = {0};
    gethostname(host, sizeof host - 1);
    snprintf(holder, sizeof holder, "process %d on %s", (int)getpid(), host);
    file_write_at(descriptor, output, holder, strlen(holder) + 1, 0);
}

int directory_lock(const char *output) {
    int descriptor = -1;
    if (world_rank() == 0) {
        file_make_directory(output);
        char *path = text_format("%s/.lock", output),
             *checkpoints = text_format("%s/checkpoints", output);
        descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
        if (descriptor < 0 || access(output, W_OK) != 0) {
            fail(EXIT_ERROR, "%s: cannot write: %s", output, strerror(errno));
        }
        take_lock(descriptor, output);
        remove_partial(output);
        remove_partial(checkpoints);
        free(path);
        free(checkpoints);
    }
    world_barrier();
    return descriptor;
}

// A user's own config.yaml may lie in a directory that becomes a run's.
static void keep_foreign_config(const char *path) {
    char *text = file_exists(path) ? file_read(path, DOCUMENT_MAX_BYTES, NULL) : NULL;
    if (text && !text_starts_with(text, CONFIG_HEADER)) {
        char *kept = NULL;
        for (int number = 1; !kept || file_exists(kept); number++) {
            free(kept);
            kept = text_format("%s.%d", path, number);
        }
        rename_or_fail(path, kept);
        log_warning("the resolved config takes the place of %s, which is kept as %s", path, kept);
        free(kept);
    }
    free(text);
}

void directory_write_config(const Config *config) {
    if (world_rank() == 0) {
        Text text = {0};
        text_add(&text, CONFIG_HEADER);
        config_write(config, &text, 0);
        char *path = text_format("%s/config.yaml", config->output);
        keep_foreign_config(path);
        file_write(path, text.chars, text.length);
        free(path);
        text_free(&text);
    }
}

char *directory_checkpoint_path(const char *output, int64_t step) {
    return text_format("%s/checkpoints/step-%lld", output, (long long)step);
}

// The latest saved step before `limit`, or -1.
static int64_t step_before(const char *output, int64_t limit) {
    char *directory = text_format("%s/checkpoints", output);
    Names paths = file_is_directory(directory) ? file_list(directory) : (Names){0};
    int64_t latest = -1;
    for (int i = 0; i < paths.count; i++) {
        const char *name = file_name_of(paths.items[i]);
        int64_t step =
            text_starts_with(name, "step-") ? strtoll(name + strlen("step-"), NULL, 10) : -1;
        char *exact = directory_checkpoint_path(output, step);
        if (step < limit && strcmp(name, file_name_of(exact)) == 0) {
            latest = MAX(latest, step);
        }
        free(exact);
    }
    names_free(&paths);
    free(directory);
    return latest;
}

static void set_aside(const char *output, const char *path) {
    char *aside = text_format("%s/checkpoints/damaged-%s", output, file_name_of(path));
    directory_remove(output, "summary.json");
    file_remove(aside);
    rename_or_fail(path, aside);
    log_info("the damaged checkpoint is now %s, and may be deleted", aside);
    free(aside);
}

Checkpoint *directory_open_latest(const char *output) {
    Checkpoint *checkpoint = NULL;
    Names damaged = {0};
    for (int64_t step = INT64_MAX; !checkpoint;) {
        step = world_rank() == 0 ? step_before(output, step) : 0;
        world_broadcast(&step, sizeof step, 0);
        if (step < 0) {
            break;
        }
        char *path = directory_checkpoint_path(output, step);
        Failure damage;
        checkpoint = checkpoint_try(path, &damage);
        if (!checkpoint && world_rank() == 0 && step_before(output, step) < 0) {
            fail(EXIT_INPUT, "%s. The run has no earlier checkpoint; to start again, remove %s",
                 damage.message, output);
        }
        if (!checkpoint) {
            log_warning("%s; falling back to the checkpoint before", damage.message);
            names_add(&damaged, path);
        }
        free(path);
    }
    for (int i = 0; world_rank() == 0 && i < damaged.count; i++) {
        set_aside(output, damaged.items[i]);
    }
    names_free(&damaged);
    return checkpoint;
}

static void link_step(const char *output, const char *name, int64_t step) {
    char *link = text_format("%s/checkpoints/%s", output, name);
    char *target = directory_checkpoint_path(output, step), *current = file_link_target(link);
    if (!current ||
        !file_exists(target)) { // a copy of the run may have turned links to directories
        file_remove(link);
    }
    if (file_exists(target) && (!current || strcmp(current, file_name_of(target)) != 0)) {
        char *partial = file_begin(link);
        if (symlink(file_name_of(target), partial) != 0) {
            fail(EXIT_ERROR, "%s: cannot make this link: %s", link, strerror(errno));
        }
        file_commit(partial, link);
    }
    free(link);
    free(target);
    free(current);
}

// It is renamed first, so that a kill leaves no half of a checkpoint under a whole one's name.
static void remove_checkpoint(const char *output, int64_t step) {
    char *path = directory_checkpoint_path(output, step), *doomed = file_begin(path);
    rename_or_fail(path, doomed);
    file_remove(doomed);
    fail_keep(doomed);
    free(doomed);
    free(path);
}

void directory_tidy(const char *output, int64_t latest, int64_t best, int keep) {
    if (world_rank() != 0) {
        return;
    }
    link_step(output, "latest", latest);
    link_step(output, "best", best);
    int seen = 0;
    for (int64_t step = latest; keep > 0 && step >= 0; step = step_before(output, step)) {
        if (++seen > keep && step != best) {
            remove_checkpoint(output, step);
        }
    }
}
