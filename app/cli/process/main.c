#include "app/cli/process/main.h"

#include "app/cli/arguments.h"
#include "app/cli/help.h"
#include "app/cli/process/job.h"
#include "app/cli/process/stop.h"
#include "app/cli/process/terminal.h"
#include "app/cli/process/watchdog.h"
#include "runtime/base/log.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

static bool asks_for_help(int count, char **words) {
    for (int i = 0; i < count && strcmp(words[i], "--") != 0; i++) {
        if (strcmp(words[i], "--help") == 0 || strcmp(words[i], "-h") == 0) {
            return true;
        }
    }
    return false;
}

static const Command *find_subcommand(const Command *command, const char *path, const char *name) {
    Names known = {0};
    REQUIRE(command->subcommands);
    for (const Command *const *sub = command->subcommands; *sub; sub++) {
        if (name && strcmp((*sub)->name, name) == 0) {
            return *sub;
        }
        names_add(&known, (*sub)->name);
    }
    if (!name) {
        fail(EXIT_INPUT, "%s needs one of: %s. See %s --help", path, names_join(&known, ", "),
             path);
    }
    fail(EXIT_INPUT, "unknown command '%s'; the nearest is '%s'. See %s --help", name,
         names_nearest(&known, name), path);
}

static ExitStatus run_command(const Comm *comm, const Command *command, const char *path, int count,
                              char **words) {
    if (asks_for_help(count, words)) {
        help_print(command, path);
        return EXIT_DONE;
    }
    if (!command->run) {
        find_subcommand(command, path, NULL);
    }
    Arguments arguments = arguments_parse(command, path, count, words);
    arguments.comm = command->collective ? comm : &comm_alone;
    ExitStatus status = EXIT_DONE;
    if (command->collective || comm->rank == 0) {
        status = command->run(&arguments); // NOLINT(*CallAndMessage): refused above
    }

    return (ExitStatus)comm_max(comm, status);
}

// --help, and the options that stand in place of a command, such as --version.
static bool only_describes(int count, char **words) {
    return asks_for_help(count, words) || (count > 0 && words[0][0] == '-');
}

typedef struct Invocation {
    const Comm *comm;
    const Command *command;
    int count;
    char **words;
    ExitStatus status;
} Invocation;

static void dispatch(void *context) {
    Invocation *call = context;
    const char *path = call->command->name;
    for (; call->command->subcommands && (call->count == 0 || call->words[0][0] != '-');
         call->count--, call->words++) {
        call->command = find_subcommand(call->command, path, call->words[0]);
        path = text_format("%s %s", path, call->command->name);
    }
    call->status = run_command(call->comm, call->command, path, call->count, call->words);
    log_progress_end();
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fail(EXIT_ERROR, "standard output: cannot write: %s", strerror(errno));
    }
}

// Every file of a data set stays open, and there may be thousands.
static void allow_many_files(void) {
    const rlim_t wanted = 1 << 16;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < wanted) {
        limit.rlim_cur = limit.rlim_max < wanted ? limit.rlim_max : wanted;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

// A failure ends the job before anything is freed, which could wait for the other ranks.
int main_run(const Command *program, int argc, char **argv) {
    bool joins = !only_describes(argc - 1, argv + 1);
    if (!joins && !job_is_first_process()) {
        return EXIT_DONE;
    }
    fail_set_last_resort(watchdog_end_job);
    allow_many_files();
    signal(SIGXFSZ, SIG_IGN); // a file-size limit is then an error of the write
    stop_catch_signals();
    Invocation call = {.comm = joins ? job_join() : &comm_alone,
                       .command = program,
                       .count = argc - 1,
                       .words = argv + 1};
    if (call.comm->rank == 0) {
        terminal_show_log();
    }
    Failure failure;
    Scope *scope = scope_open();
    scope_close(scope);
    if (!scope_run(scope, dispatch, &call, &failure)) {
#ifdef __SANITIZE_ADDRESS__ // so that each failure in the tests shows that nothing is left
        if (call.comm->size == 1) {
            scope_free(scope);
            __lsan_do_leak_check();
        }
#endif
        watchdog_end_job(&failure);
    }
    scope_free(scope);
    if (joins) {
        job_leave();
    }
    return (int)call.status;
}
