#include "app/run/directory.h"
#include "app/run/run.h"
#include "runtime/base/clock.h"
#include "runtime/base/files.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/log.h"

#include <limits.h>
#include <unistd.h>

const char *stop_reason_name(int64_t reason) {
    static const char *const names[] = {
        NULL,       "train.time_limit", "the stop file", "the caller",
        "a signal", "SIGHUP",           "SIGTERM",       "Ctrl-C"};
    return names[reason];
}

bool run_take_stop_file(const char *output) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/stop", output);
    bool found = file_exists(path) && !file_is_directory(path);
    if (found) {
        unlink(path);
    }
    return found;
}

void run_complete_config(const Comm *comm, Config *config) {
    config_require(config, "data.train");
    config_require(config, "output");
    char *moved = directory_of_moved_run(comm, config);
    if (moved) {
        log_warning("this run has been copied or moved from %s, and goes on where it lies, in %s",
                    config->output, moved);
        config->output = moved;
    }
}

// All that the run has opened goes with its scope. The claim goes last.
ExitStatus run_train(const Comm *comm, const Config *config, const RunControl *control) {
    heartbeat_set_timeout(config->train.timeout);
    config_warn_unused(config);
    Run run = {.comm = comm, .control = control, .config = config, .began = clock_seconds()};
    Claim *claim = directory_claim(comm, config->output);
    control->claimed(control->context);
    Scope *scope = scope_open();
    ExitStatus status = EXIT_DONE;
    if (run_start(&run) && (status = run_loop(&run)) == EXIT_DONE) {
        run_summarize(&run);
    }
    run_may_abandon(&run, INFINITY, "");
    comm_barrier(comm);
    scope_end(&scope);
    claim_release(claim);
    return status;
}
