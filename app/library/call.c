#include "app/library/call.h"

#include "runtime/base/clock.h"
#include "runtime/base/cores.h"
#include "runtime/base/files.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/numeric.h"
#include "runtime/base/parallel.h"
#include "runtime/device/device.h"

#include <omp.h>
#include <stdlib.h>

#define LINE_SECONDS 0.2
enum { MOST_THREADS = 1024 };

_Static_assert((int)DLRM_ERROR == EXIT_ERROR && (int)DLRM_BAD_INPUT == EXIT_INPUT &&
                   (int)DLRM_DIVERGED == EXIT_DIVERGED && (int)DLRM_STOPPED == EXIT_STOPPED &&
                   (int)DLRM_WARNING == LEVEL_WARNING && (int)DLRM_PROGRESS == LEVEL_PROGRESS,
               "the header's numbers are ours");

typedef struct Call {
    LogSink sink; // first, as its function gets only this
    DlrmOptions options;
    void (*body)(void *), (*on_tick)(void *);
    void *context, *tick_context;
    Scope *scope;
    locale_t callers_locale;
    DlrmProgress progress;
    double last_asked; // on the clock
    bool asked_to_stop, line_is_open;
    pthread_mutex_t lock;
    Text waiting; // other threads' messages: each a byte with the level, the text and a NUL
} Call;

static _Thread_local Call *current;
static _Thread_local Failure latest_failure;
static pthread_once_t prepared = PTHREAD_ONCE_INIT;
static locale_t c_locale;
static _Atomic int default_threads;

const char *dlrm_version(void) {
    return DLRM_VERSION;
}

const char *dlrm_error(void) {
    return latest_failure.message;
}

// An empty progress line only ends the one before.
static void deliver(Call *call, LogLevel level, const char *text) {
    if (level == LEVEL_PROGRESS && !*text && !call->line_is_open) {
        return;
    }
    call->line_is_open = level == LEVEL_PROGRESS ? *text != '\0' : call->line_is_open;
    locale_t own = uselocale(call->callers_locale);
    call->options.message(call->options.context, (DlrmLevel)level, text);
    uselocale(own);
}

static void deliver_waiting(Call *call) {
    pthread_mutex_lock(&call->lock);
    Text waiting = call->waiting;
    call->waiting = (Text){0};
    pthread_mutex_unlock(&call->lock);
    for (size_t at = 0; at < waiting.length; at += strlen(waiting.chars + at + 1) + 2) {
        deliver(call, (LogLevel)waiting.chars[at], waiting.chars + at + 1);
    }
    text_free(&waiting);
}

static void write_message(LogSink *sink, LogLevel level, const char *text) {
    Call *call = (Call *)sink;
    if (call->options.message && call == current) {
        deliver_waiting(call);
        deliver(call, level, text);
    } else if (call->options.message) {
        Scope *outer = scope_enter(call->scope);
        mutex_take(&call->lock);
        text_add(&call->waiting, "%c%s%c", level, text, '\0');
        fail_pop();
        scope_enter(outer);
    }
}

DlrmProgress *call_progress(void) {
    return &current->progress;
}

bool call_is_asked_to_stop(UNUSED void *unused) {
    Call *call = current;
    const DlrmOptions *options = &call->options;
    if (options->progress && !call->asked_to_stop &&
        clock_seconds() - call->last_asked >= options->progress_seconds) {
        locale_t own = uselocale(call->callers_locale);
        call->asked_to_stop = options->progress(options->context, &call->progress) != 0;
        uselocale(own);
        call->last_asked = clock_seconds();
    }
    return call->asked_to_stop;
}

void call_stop_if_asked(UNUSED void *unused) {
    if (current->asked_to_stop) {
        fail_with(&(Failure){
            .status = EXIT_STOPPED, .is_final = true, .message = "stopped by the caller"});
    }
}

void call_on_tick(void (*act)(void *), void *context) {
    current->on_tick = act;
    current->tick_context = context;
}

static void observe_tick(void) {
    Call *call = current;
    deliver_waiting(call);
    call_is_asked_to_stop(NULL);
    if (call->on_tick && fail_is_caught()) {
        call->on_tick(call->tick_context);
    }
}

void call_share_cores(int threads) {
    default_threads = getenv("OMP_NUM_THREADS") ? INT32_MAX : threads;
}

static void prepare(void) {
    cpu_set_t cores = cores_allowed();
    call_share_cores(cores_share(&cores, 1, 0));
    c_locale = newlocale(LC_ALL_MASK, "C", NULL);
}

static void run_body(void *context) {
    Call *call = context;
    int threads = call->options.threads;
    if (threads < 0 || threads > MOST_THREADS) {
        fail(EXIT_INPUT, "threads must be from 0 to %d, not %d", MOST_THREADS, threads);
    }
    if (!(call->options.progress_seconds >= 0)) {
        fail(EXIT_INPUT, "progress_seconds must be 0 or more");
    }
    omp_set_num_threads(threads ? threads : MIN(omp_get_max_threads(), default_threads));
    call->scope = scope_open();
    call->body(call->context);
}

// A callback may make a call of its own, so all that this sets for the thread is put back.
DlrmStatus call_run(const DlrmOptions *options, void (*body)(void *), void *context) {
    pthread_once(&prepared, prepare);
    Call call = {.sink = {.write = write_message, .progress_seconds = LINE_SECONDS},
                 .options = options ? *options : (DlrmOptions){0},
                 .body = body,
                 .context = context,
                 .on_tick = call_stop_if_asked,
                 .callers_locale = uselocale(c_locale),
                 .progress = {.loss = NAN},
                 .last_asked = clock_seconds(),
                 .lock = PTHREAD_MUTEX_INITIALIZER};
    Call *outer = current;
    current = &call;
    int threads = omp_get_max_threads();
    LogSink *sink = log_redirect(&call.sink);
    HeartbeatObserver observer = heartbeat_observe(observe_tick);
    DeviceSelection device = device_swap_selection((DeviceSelection){0});

    Failure failure;
    bool done = scope_run(NULL, run_body, &call, &failure);
    heartbeat_observe(NULL);
    log_progress_end();
    scope_free(call.scope);

    device_swap_selection(device);
    heartbeat_observe(observer);
    log_redirect(sink);
    omp_set_num_threads(threads);
    current = outer;
    uselocale(call.callers_locale);
    if (!done) {
        latest_failure = failure;
    }
    return done ? DLRM_OK : (DlrmStatus)failure.status;
}

static void free_scope_of(void *object) {
    scope_free(scope_of(object));
}

void call_free(void *object) {
    if (object) {
        call_run(NULL, free_scope_of, object);
    }
}

static void set_python(void *program) {
    file_set_python(program);
}

DlrmStatus dlrm_set_python(const char *program) {
    return call_run(NULL, set_python, (void *)program);
}
