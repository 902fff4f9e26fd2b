#include "data/arrow/helper.h"

#include "data/arrow/stream.h"
#include "runtime/base/files.h"
#include "runtime/base/numeric.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STATUS_BAD_FILE = 2, PIPE_BYTES = 1 << 20, MOST_DEPTH = 64, MOST_PARTS = 1 << 20 };

typedef struct ArrowHelper {
    struct ArrowArrayStream stream;
    char *path;
    pid_t process; // 0 once it has ended
    FILE *output;
    int errors;
    int64_t columns;
    // Buffers lie in `room` while it lasts, since fresh pages would cost more than their parsing.
    // It is used again, and grows to what was wanted, when no batch is left.
    char *room;
    size_t room_bytes, wanted_bytes;
    int batches;
} ArrowHelper;

// Its exit status, or the negative of the signal that ended it.
static int wait_for(ArrowHelper *helper) {
    int status = 0;
    while (waitpid(helper->process, &status, 0) < 0 && errno == EINTR) {
    }
    helper->process = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

static void stop(void *resource, UNUSED void *unused) {
    ArrowHelper *helper = resource;
    if (helper->process > 0) {
        kill(helper->process, SIGKILL);
        wait_for(helper);
    }
    if (helper->output) {
        fclose(helper->output);
        helper->output = NULL;
    }
}

// Returns whether they all came.
static bool try_to_read(ArrowHelper *helper, void *buffer, size_t bytes) {
    size_t done = 0;
    do {
        clearerr(helper->output);
        done += fread((char *)buffer + done, 1, bytes - done, helper->output);
    } while (done < bytes && ferror(helper->output) && errno == EINTR);
    return done == bytes;
}

// Returns false if this Python is not there, or lacks Arrow.
static bool try_python(ArrowHelper *helper, char *python, char *script, int id_rules) {
    int ends[2];
    helper->errors = file_hold(memfd_create("helper errors", MFD_CLOEXEC));
    if (helper->errors < 0 || pipe2(ends, O_CLOEXEC) != 0) {
        fail(EXIT_ERROR, "%s: cannot start the Arrow helper: %s", helper->path, strerror(errno));
    }
    fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES);
    helper->output = fdopen(ends[0], "r");
    char *arguments[] = {python, script, helper->path, (char[]){(char)('0' + id_rules), 0}, NULL},
         greeting;
    // In a group of its own, so that Ctrl-C is this program's to answer.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, helper->errors, STDERR_FILENO);
    bool started =
        posix_spawnp(&helper->process, python, &actions, &attributes, arguments, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    close(ends[1]);
    helper->process = started ? helper->process : 0;
    if (started && helper->output && try_to_read(helper, &greeting, 1) && greeting == '\n') {
        return true;
    }
    stop(helper, NULL);
    file_close(helper->errors);
    return false;
}

// The Python that the user names, or else the one on the path and then the set-up script's.
static Names find_pythons(void) {
    Names pythons = {0};
    const char *named = file_python(), *venv = getenv("DLRM_VENV"), *home = getenv("HOME");
    names_add(&pythons, named ? named : "python3");
    if (!named && (venv || home)) {
        names_add(&pythons, venv ? text_format("%s/bin/python3", venv)
                                 : text_format("%s/.cache/dlrm/venv/bin/python3", home));
    }
    return pythons;
}

// With the helper's own message, which is its last line unless it has refused the file.
static void receive(ArrowHelper *helper, void *buffer, size_t bytes) {
    if (try_to_read(helper, buffer, bytes)) {
        return;
    }
    int status = wait_for(helper);
    if (status == -SIGABRT || status == -SIGSEGV) {
        fail(EXIT_INPUT,
             "%s: cannot read this file: pyarrow crashed on it, so it is likely damaged",
             helper->path);
    }
    char message[1024] = "";
    off_t from = status == STATUS_BAD_FILE
                     ? 0
                     : lseek(helper->errors, 0, SEEK_END) - (off_t)sizeof message + 2;
    ssize_t length = pread(helper->errors, message, sizeof message - 1, from > 0 ? from : 0);
    const char *last =
        length > 1 && status != STATUS_BAD_FILE ? memrchr(message, '\n', (size_t)length - 1) : NULL;
    const char *cause = last ? last + 1 : length > 0 ? message : "the helper was killed";
    fail(status == STATUS_BAD_FILE ? EXIT_INPUT : EXIT_ERROR, "%s: cannot read this file: %.*s",
         helper->path, (int)strcspn(cause, "\n"), cause);
}

static int64_t receive_number(ArrowHelper *helper) {
    int64_t number;
    receive(helper, &number, sizeof number);
    return number;
}

// With a zero byte after them; or NULL.
static char *receive_bytes(ArrowHelper *helper) {
    int64_t count = receive_number(helper);
    if (count < 0) {
        return NULL;
    }
    size_t start = helper->wanted_bytes;
    helper->wanted_bytes += (size_t)round_up(count + 1, 64);
    char *bytes = helper->wanted_bytes <= helper->room_bytes
                      ? helper->room + start
                      : memory_resize(NULL, (size_t)count + 1, 1);
    receive(helper, bytes, (size_t)count);
    bytes[count] = '\0';
    return bytes;
}

static void clear_room(ArrowHelper *helper) {
    if (helper->wanted_bytes > helper->room_bytes) {
        Scope *outer = scope_enter(scope_of(helper));
        helper->room_bytes = helper->wanted_bytes + helper->wanted_bytes / 8;
        helper->room = memory_resize(helper->room, helper->room_bytes, 1);
        scope_enter(outer);
    }
    helper->wanted_bytes = 0;
}

static void count_released(UNUSED void *columns, void *helper) {
    ((ArrowHelper *)helper)->batches--;
}

static void check_size(const ArrowHelper *helper, int64_t parts, int depth) {
    if (parts < 0 || parts > MOST_PARTS || depth > MOST_DEPTH) {
        fail(EXIT_INPUT, "%s: its columns are too many, or nested deeper than the limit of %d",
             helper->path, MOST_DEPTH);
    }
}

// NOLINTBEGIN(misc-no-recursion): `depth` bounds it
static struct ArrowSchema **receive_fields(ArrowHelper *helper, int64_t count, int depth) {
    check_size(helper, count, depth);
    struct ArrowSchema **fields = NEW(struct ArrowSchema *, count);
    for (int64_t i = 0; i < count; i++) {
        struct ArrowSchema *field = fields[i] = NEW(struct ArrowSchema, 1);
        field->format = receive_bytes(helper);
        field->name = receive_bytes(helper);
        field->metadata = receive_bytes(helper);
        field->n_children = receive_number(helper);
        field->children = receive_fields(helper, field->n_children, depth + 1);
    }
    return fields;
}

static struct ArrowArray **receive_arrays(ArrowHelper *helper, int64_t count, int depth) {
    check_size(helper, count, depth);
    struct ArrowArray **arrays = NEW(struct ArrowArray *, count);
    for (int64_t i = 0; i < count; i++) {
        struct ArrowArray *array = arrays[i] = NEW(struct ArrowArray, 1);
        receive(helper, array, offsetof(struct ArrowArray, buffers));
        check_size(helper, array->n_buffers, depth);
        array->buffers = NEW(const void *, array->n_buffers + 1);
        for (int64_t b = 0; b < array->n_buffers; b++) {
            array->buffers[b] = receive_bytes(helper);
        }
        array->children = receive_arrays(helper, array->n_children, depth + 1);
    }
    return arrays;
}
// NOLINTEND(misc-no-recursion)

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema) {
    ArrowHelper *helper = (ArrowHelper *)stream;
    Scope *scope = scope_open();
    *schema = (struct ArrowSchema){.format = "+s",
                                   .n_children = helper->columns,
                                   .children = receive_fields(helper, helper->columns, 0)};
    scope_close(scope);
    arrow_own_schema(schema, scope);
    return 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *batch) {
    ArrowHelper *helper = (ArrowHelper *)stream;
    *batch = (struct ArrowArray){.length = receive_number(helper), .n_children = helper->columns};
    if (batch->length >= 0) {
        if (helper->batches == 0) {
            clear_room(helper);
        }
        Scope *scope = scope_open();
        batch->children = receive_arrays(helper, helper->columns, 0);
        helper->batches++;
        scope_hold(scope, count_released, batch->children, helper);
        scope_close(scope);
        arrow_own_batch(batch, scope);
    }
    return 0;
}

struct ArrowArrayStream *helper_open(const char *path, int id_rules, int64_t *rows) {
    char *script = file_installed("python/dlrm/arrow_helper.py");
    if (!file_exists(script)) {
        fail(EXIT_ERROR, "%s: the Arrow helper is not installed at %s", path, script);
    }
    ArrowHelper *helper = NEW(ArrowHelper, 1);
    *helper = (ArrowHelper){
        .stream = {.get_schema = get_schema, .get_next = get_next, .release = arrow_end_stream},
        .path = text_copy(path)};
    scope_hold(scope_current(), stop, helper, NULL);
    Names pythons = find_pythons();
    for (int i = 0; !try_python(helper, pythons.items[i], script, id_rules); i++) {
        if (i + 1 == pythons.count) {
            fail(EXIT_INPUT,
                 "%s: reading Parquet, Feather, ORC or JSON Lines needs Python with Apache Arrow; "
                 "run `pip install pyarrow`, or set DLRM_PYTHON to a Python that has it",
                 path);
        }
    }
    *rows = receive_number(helper);
    helper->columns = receive_number(helper);
    return &helper->stream;
}
