#include "app/cli/process/terminal.h"

#include "runtime/base/log.h"
#include "runtime/base/text.h"
#include "runtime/base/units.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static atomic_bool line_is_open;

static ShortString target_of(pid_t process, int descriptor) {
    char path[64];
    ShortString target = {0};
    snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)process, descriptor);
    return readlink(path, target.chars, sizeof target.chars - 1) > 0 ? target : (ShortString){0};
}

// Or 0. The file reads "PID (NAME) STATE PARENT ...", and a name may hold anything.
static pid_t parent_of(pid_t process) {
    char path[64], line[256] = {0};
    snprintf(path, sizeof path, "/proc/%d/stat", (int)process);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return 0;
    }
    const char *end = read(file, line, sizeof line - 5) > 0 ? strrchr(line, ')') : NULL;
    close(file);
    return end ? (pid_t)strtol(end + 4, NULL, 10) : 0;
}

// Open MPI's mpirun gives its ranks a terminal for standard output and a pipe for standard error,
// wherever its own go. Scripts that wrap a rank have the rank's, and mpirun is the next above them.
static bool mpirun_has_terminal(int descriptor) {
    ShortString own = target_of(getpid(), descriptor);
    for (pid_t process = getppid(); process > 0; process = parent_of(process)) {
        ShortString target = target_of(process, descriptor);
        if (!text_equals(target.chars, own.chars)) {
            return TEXT_ANY(text_starts_with, target.chars, "/dev/pts/", "/dev/tty");
        }
    }
    return false;
}

// `srun --unbuffered` gives its tasks a terminal too, and does not tell where that leads.
bool terminal_shows_output(void) {
    if (getenv("OMPI_COMM_WORLD_SIZE")) {
        return isatty(STDOUT_FILENO) && mpirun_has_terminal(STDOUT_FILENO);
    }
    return isatty(STDOUT_FILENO) && (!getenv("SLURM_STEP_NUM_TASKS") || getenv("SLURM_PTY_PORT"));
}

// The width of the terminal that shows standard error, or 0.
static int terminal_width(void) {
    static _Atomic int width = -1;
    if (width < 0) {
        bool launched = getenv("OMPI_COMM_WORLD_SIZE") && mpirun_has_terminal(STDERR_FILENO);
        struct winsize size = {0};
        ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
        width = !isatty(STDERR_FILENO) && !launched ? 0 : size.ws_col ? size.ws_col : 80;
    }
    return width;
}

// One write, so that lines do not mix. Control characters in users' text are shown as '?'.
static void print_line(const char *prefix, const char *message) {
    char line[FAIL_MESSAGE_BYTES + 64];
    int start = snprintf(line, sizeof line, "%s%s",
                         atomic_exchange(&line_is_open, false) ? "\r\033[K" : "", prefix);
    snprintf(line + start, sizeof line - (size_t)start, "%s", message);
    for (char *c = line + start; *c; c++) {
        if ((unsigned char)*c < ' ' && *c != '\n' && *c != '\t') {
            *c = '?';
        }
    }
    fprintf(stderr, "%s\n", line);
}

// On a terminal each line replaces the last; in a log it is a plain line.
static void print_progress(const char *text) {
    if (!*text) {
        fputs(atomic_exchange(&line_is_open, false) ? "\r\033[K" : "", stderr);
    } else if (terminal_width()) {
        fprintf(stderr, "\r%.*s\033[K", terminal_width() - 1, text);
        line_is_open = true;
    } else {
        print_line("dlrm: ", text);
    }
}

static void print_message(UNUSED LogSink *sink, LogLevel level, const char *text) {
    if (level == LEVEL_PROGRESS) {
        print_progress(text);
    } else {
        print_line(level == LEVEL_WARNING ? "dlrm: warning: " : "dlrm: ", text);
    }
}

void terminal_show_log(void) {
    static LogSink sink = {.write = print_message};
    sink.progress_seconds = terminal_width() ? 0.2 : 20.0;
    log_set_process_sink(&sink);
}

void terminal_show_failure(const Failure *failure) {
    print_line(failure->status == EXIT_STOPPED ? "dlrm: " : "dlrm: error: ", failure->message);
}
