#include "data/text/parquet.h"

#include "runtime/base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STATUS_BAD_FILE = 2 };

static int wait_for(ParquetHelper *helper) {
    int status = 0;
    while (waitpid(helper->process, &status, 0) < 0 && errno == EINTR) {
    }
    helper->process = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

// Returns false if this Python is not there, or lacks Arrow. A helper that has it first prints a
// newline.
static bool try_python(ParquetHelper *helper, char *python, char *script, const char *path) {
    int ends[2];
    helper->errors = file_hold(memfd_create("helper errors", MFD_CLOEXEC));
    if (helper->errors < 0 || pipe2(ends, O_CLOEXEC) != 0) {
        fail(EXIT_ERROR, "%s: cannot start the Parquet helper: %s", path, strerror(errno));
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, helper->errors, STDERR_FILENO);
    char *arguments[] = {python, script, (char *)path, NULL}, greeting;
    bool started = posix_spawnp(&helper->process, python, &actions, NULL, arguments, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    helper->process = started ? helper->process : 0;
    helper->output = file_hold(ends[0]);
    if (started && TEMP_FAILURE_RETRY(read(helper->output, &greeting, 1)) == 1) {
        return true;
    }
    if (started) {
        wait_for(helper);
    }
    file_close(helper->output);
    file_close(helper->errors);
    return false;
}

// The Python that the user names, or else the one on the path and then the set-up script's.
static Names find_pythons(void) {
    Names pythons = {0};
    const char *named = getenv("DLRM_PYTHON"), *venv = getenv("DLRM_VENV"), *home = getenv("HOME");
    names_add(&pythons, named ? named : "python3");
    if (!named && (venv || home)) {
        names_add(&pythons, venv ? text_format("%s/bin/python3", venv)
                                 : text_format("%s/.cache/dlrm/venv/bin/python3", home));
    }
    return pythons;
}

static void abandon(void *resource, UNUSED void *unused) {
    ParquetHelper *helper = resource;
    if (helper->process > 0) {
        kill(helper->process, SIGKILL);
        wait_for(helper);
    }
}

int parquet_start(ParquetHelper *helper, const char *path) {
    char *script = file_installed("helpers/parquet_to_csv.py");
    if (!file_exists(script)) {
        fail(EXIT_ERROR, "%s: the Parquet helper is not installed at %s", path, script);
    }
    scope_hold(scope_current(), abandon, helper, NULL);
    Names pythons = find_pythons();
    for (int i = 0; !try_python(helper, pythons.items[i], script, path); i++) {
        if (i + 1 == pythons.count) {
            fail(
                EXIT_INPUT,
                "%s: reading Parquet needs Python with Apache Arrow; run `pip install pyarrow`, or "
                "set DLRM_PYTHON to a Python that has it",
                path);
        }
    }
    return helper->output;
}

void parquet_finish(ParquetHelper *helper, const char *path) {
    int status = wait_for(helper);
    char message[1024] = "";
    ssize_t length = pread(helper->errors, message, sizeof message - 1, 0);
    if (status != 0) {
        fail(status == STATUS_BAD_FILE ? EXIT_INPUT : EXIT_ERROR,
             "%s: cannot read this Parquet file: %.*s", path,
             (int)(length > 0 ? strcspn(message, "\n") : 64),
             length > 0 ? message : "the helper was killed");
    }
}
