#include "app/run/train.h"

#include "app/cli/commands/commands.h"
#include "app/cli/process/job.h"
#include "app/cli/process/stop.h"
#include "app/cli/process/terminal.h"
#include "app/cli/report/ending.h"

static ExitStatus train(const Arguments *arguments) {
    const Comm *comm = arguments->comm;
    Config *config = config_load(arguments->operands.items[0], &arguments->overrides);
    run_complete_config(comm, config);
    RunControl control = stop_listen(comm, config);
    job_warn_of_binding();
    ExitStatus status = run_train(comm, config, &control);
    if (comm->rank == 0 && terminal_shows_output()) {
        ending_print(config->output);
    } else if (comm->rank == 0 && status == EXIT_DONE) {
        Json *summary = run_brief_summary(run_load_summary(config->output));
        json_remove(summary, "tables");
        json_print(summary);
    }
    return status;
}

const Command command_train = {
    .name = "train",
    .operands = "CONFIG",
    .summary = "Train a model, or resume a run",
    .details =
        "CONFIG is a YAML file or the name of a preset. The run is kept in the directory that\n"
        "the key `output` names. A terminal shows its result, and a pipe or a file gets its\n"
        "summary as JSON. The same command again resumes it, on any number of ranks.\n\n"
        "To save and stop, with status 4: send SIGUSR1, create the file `stop` in the run\n"
        "directory, or set train.time_limit.",
    .min_operands = 1,
    .max_operands = 1,
    .takes_overrides = true,
    .collective = true,
    .run = train,
};
