#include "app/run/directory.h"
#include "app/run/run.h"
#include "runtime/base/clock.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/log.h"

const char *stop_reason_name(int64_t reason) {
    static const char *const names[] = {NULL,     "train.time_limit", "the stop file", "a signal",
                                        "SIGHUP", "SIGTERM",          "Ctrl-C"};
    return names[reason];
}

Config *run_load_config(const Comm *comm, const char *name, const Names *overrides) {
    Config *config = config_load(name, overrides);
    config_require(config, "data.train");
    config_require(config, "output");
    char *moved = directory_of_moved_run(comm, config);
    if (moved) {
        log_warning("this run has been copied or moved from %s, and goes on where it lies, in %s",
                    config->output, moved);
        config->output = moved;
    }
    return config;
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
