#include "app/run/directory.h"

#include "app/checkpoint/locate.h"
#include "app/checkpoint/manifest.h"
#include "app/outputs/run_files.h"
#include "runtime/base/files.h"
#include "runtime/base/log.h"
#include "runtime/base/partial.h"

#include <sys/stat.h>
#include <unistd.h>

// A user may also have edited the run's config, to start another run from it.
static bool names_an_old_place(const Config *config, const char *run) {
    char *latest = checkpoint_locate_latest(run);
    Manifest *manifest = latest ? manifest_peek(latest) : NULL;
    const char *recorded = manifest ? manifest->config->output : NULL;
    bool taken = run_files_mark_a_run(config->output);
    bool old = recorded ? strcmp(recorded, config->output) == 0 : taken;
    if (!old && taken) {
        log_warning("the run goes on in %s, which `output` names, and not in %s", config->output,
                    run);
    }
    manifest_free(manifest);
    return old;
}

char *directory_of_moved_run(const Comm *comm, const Config *config) {
    const char *file = config_file_of(config, "output");
    char *run = NULL;
    if (comm->rank == 0 && file &&
        (strcmp(file_name_of(file), "config.yaml") == 0 ||
         file_starts_with(file, RUN_CONFIG_HEADER))) {
        run = file_directory_of(file);
        if (file_is_same(run, config->output) || !run_files_mark_a_run(run) ||
            !names_an_old_place(config, run)) {
            run = NULL;
        }
    }
    comm_broadcast_text(comm, &run);
    return run;
}

__attribute__((noreturn)) static void refuse_foreign(const char *path) {
    fail(EXIT_INPUT,
         "%s: a run would replace or remove this, and dlrm did not write it; choose another "
         "output, or move it away",
         path);
}

// An empty file holds nothing to lose.
static void check_file(const char *output, const char *name, bool is_run) {
    char *path = text_format("%s/%s", output, name);
    struct stat status;
    if (!file_is_absent(path) && stat(path, &status) == 0 &&
        (!S_ISREG(status.st_mode) || (!is_run && status.st_size > 0))) {
        refuse_foreign(path);
    }
}

// Copying turns a link into what it led to, or into a file that holds its text.
static void check_link(const char *checkpoints, const char *name, bool is_run) {
    char *path = text_format("%s/%s", checkpoints, name), *target = file_link_target(path);
    bool ours = target ? is_run && run_files_step(file_name_of(target)) >= 0 : file_is_absent(path);
    if (!target && !ours && is_run && file_is_directory(path)) {
        ours = !run_files_of_checkpoint(path).has_foreign;
    } else if (!target && !ours && is_run) {
        Text text = file_read_start(path, 32);
        ours = text.length == 0 || run_files_step(text.chars) >= 0;
    }
    if (!ours) {
        refuse_foreign(path);
    }
}

static void check_steps(const char *checkpoints, bool is_run) {
    int count;
    int64_t *steps = run_files_steps(checkpoints, &count);
    for (int i = 0; i < count; i++) {
        char *path = text_format("%s/step-%lld", checkpoints, (long long)steps[i]);
        CheckpointEntries entries = run_files_of_checkpoint(path);
        if (!is_run || (entries.has_foreign && !entries.has_own)) {
            refuse_foreign(path);
        }
    }
}

static bool is_written_whole(const char *name, UNUSED const void *unused) {
    return run_files_step(name) >= 0 || TEXT_ANY(text_equals, name, "config.yaml", "summary.json",
                                                 "metrics.jsonl", "best", "latest");
}

static void check_and_sweep(const char *output) {
    char *checkpoints = text_format("%s/checkpoints", output);
    bool is_run = run_files_mark_a_run(output);
    check_file(output, "metrics.jsonl", is_run);
    check_file(output, "summary.json", is_run);
    check_file(output, "stop", is_run);
    check_file(output, "config.yaml", true); // a user's is kept under another name
    check_link(checkpoints, "best", is_run);
    check_link(checkpoints, "latest", is_run);
    check_steps(checkpoints, is_run);
    partial_sweep(output, is_written_whole, NULL);
    partial_sweep(checkpoints, is_written_whole, NULL);
}

Claim *directory_claim(const Comm *comm, const char *output) {
    Claim *claim = NULL;
    if (comm->rank == 0) {
        char *lock = text_format("%s/.lock", output);
        file_make_directory(output);
        if (access(output, W_OK) != 0) {
            file_fail_to_write(output);
        }
        claim = claim_take(lock, output);
        check_and_sweep(output);
    }
    comm_barrier(comm);
    return claim;
}

// A user's own config.yaml, which may be a run's that was edited, can lie in a directory that
// becomes a run's.
static void keep_foreign_config(const char *output, const char *path, const char *resolved) {
    if (file_is_absent(path) ||
        (file_size(path) == (int64_t)strlen(resolved) && file_starts_with(path, resolved)) ||
        (file_starts_with(path, RUN_CONFIG_HEADER) && run_files_mark_a_run(output))) {
        return;
    }
    char *kept = file_unused_name(path);
    file_rename(path, kept);
    log_warning("the resolved config takes the place of %s, which is kept as %s", path, kept);
}

void directory_write_config(const Config *config) {
    Text text = {0};
    text_add(&text, RUN_CONFIG_HEADER);
    config_write(config, &text, 0);
    char *path = text_format("%s/config.yaml", config->output);
    if (text.length > DOCUMENT_MAX_BYTES) {
        fail(EXIT_INPUT,
             "%s: it would pass a config's limit of %s; name files by directory or pattern", path,
             text_bytes(DOCUMENT_MAX_BYTES).chars);
    }
    keep_foreign_config(config->output, path, text.chars);
    partial_write_whole(path, text.chars, text.length);
}

void directory_remove_summary(const char *output) {
    unlink(text_format("%s/summary.json", output));
}
