#include "app/cli/commands/commands.h"
#include "app/cli/manual.h"
#include "app/config/keys.h"

static ExitStatus describe_program(const Arguments *arguments) {
    if (arguments_has(arguments, "--keys")) {
        keys_print_reference();
    } else if (arguments_has(arguments, "--manual")) {
        manual_print(&command_program);
    } else if (arguments_has(arguments, "--completion")) {
        completion_print(&command_program);
    } else {
        printf("dlrm %s\n", DLRM_VERSION);
    }
    return EXIT_DONE;
}

static const Command *const commands[] = {&command_train,
                                          &command_eval,
                                          &command_compare,
                                          &command_predict,
                                          &command_convert,
                                          &command_generate,
                                          &command_inspect,
                                          &command_plan,
                                          &command_report,
                                          &command_export,
                                          &command_bench,
                                          &command_doctor,
                                          NULL};

const Command command_program = {
    .name = "dlrm",
    .summary = "Trains deep learning recommendation models (DLRM) on CPUs and GPUs.",
    .details =
        "`dlrm COMMAND --help` describes a command. train, eval, compare, predict, convert and\n"
        "doctor also run under mpirun, on any number of ranks.\n\n"
        "Exit status: 0 done; 2 bad usage, config or data; 3 training diverged; 4 stopped\n"
        "on request or at the time limit, ready to resume; 1 anything else.",
    .options =
        (const Option[]){{"--version", 0, NULL, false, "print the version"},
                         {"--keys", 0, NULL, false, "print every key of the config"},
                         {"--manual", 0, NULL, false, "print the man page, in roff"},
                         {"--completion", 0, NULL, false, "print the completion script for bash"},
                         {0}},
    .run = describe_program,
    .subcommands = commands,
};
