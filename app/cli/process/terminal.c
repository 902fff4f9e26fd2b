#include "app/cli/process/terminal.h"

#include "runtime/base/log.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static atomic_bool line_is_open;

// The width of the terminal that shows standard error, or 0. A launcher gives its ranks pipes, so
// under one this asks where the launcher's own standard error goes.
static int terminal_width(void) {
    static _Atomic int width = -1;
    if (width < 0) {
        char path[64], target[64] = {0};
        snprintf(path, sizeof path, "/proc/%d/fd/2", (int)getppid());
        bool launched = getenv("OMPI_COMM_WORLD_SIZE") &&
                        readlink(path, target, sizeof target - 1) > 0 &&
                        strncmp(target, "/dev/pts/", 9) == 0;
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
