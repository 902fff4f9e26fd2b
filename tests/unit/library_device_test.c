// What a process with several threads and GPUs needs, on the CPU dressed as two of them.
#include "app/library/call.h"
#include "app/platform/placement.h"
#include "app/platform/platform.h"
#include "runtime/base/clock.h"
#include "runtime/base/parallel.h"
#include "tests/support/check.h"
#include "tests/support/click_log.h"

#include <stdlib.h>

static const DlrmOptions quiet = {.threads = 1};
static DlrmData clicks;
static _Thread_local int current = -1;
static _Atomic bool capturing;
static _Atomic int products[2];

static int count(UNUSED const char **why) {
    return 2;
}

static void select_device(int ordinal) {
    current = ordinal;
}

static void *alloc(MemoryKind kind, size_t bytes) {
    CHECK(current >= 0 && !capturing);
    return device_cpu_ops.alloc(kind, bytes);
}

static void drain(void) {
    CHECK(current >= 0 && !capturing);
}

static void matmul_chain(Stream *stream, const MatmulChainArgs *args) {
    CHECK(current == stream->device->ordinal);
    products[current]++;
    mlp_cpu_ops.matmul_chain(stream, args);
}

static void *score(void *session) {
    CHECK_OK(dlrm_score(session, &clicks, NULL, &(DlrmScores){0}));
    return NULL;
}

static void *evaluate(void *session) {
    CHECK_OK(dlrm_evaluate(session, &clicks, &(const char *){0}));
    return NULL;
}

static int score_meanwhile(void *session, UNUSED const DlrmProgress *progress) {
    return score(session) != NULL;
}

static DlrmSession *open_session(const char *run, const DlrmOptions *options) {
    DlrmModel *model;
    DlrmSession *session;
    CHECK_OK(dlrm_model_load(run, (const char *[]){"train.device=two", NULL}, &quiet, &model));
    CHECK_OK(dlrm_session_open(model, options, &session));
    dlrm_model_close(model);
    return session;
}

// Each model stays on its device: on a new thread, and while a callback uses the other.
static void check_two_devices(void) {
    const char *run = text_format("%s/run", check_directory());
    CHECK_OK(dlrm_train(
        &(DlrmTraining){.config_text = click_log_config, .output = run, .train = &clicks}, &quiet,
        NULL));
    DlrmSession *first = open_session(run, &quiet);
    placement_keep_place(&(Comm){.host_rank = 1});
    DlrmSession *second = open_session(
        run, &(DlrmOptions){.context = first, .progress = score_meanwhile, .threads = 1});
    for (int i = 0; i < 4; i++) {
        pthread_join(thread_start(i % 2 ? evaluate : score, second), NULL);
    }
    CHECK(products[0] > 0 && products[1] > 0);
    dlrm_session_close(first);
    dlrm_session_close(second);
}

static void begin_capture(UNUSED Stream *stream) {
    capturing = true;
}

static void cancel_capture(UNUSED Stream *stream) {
    capturing = false;
}

static DeviceGraph *end_capture(Stream *stream) {
    cancel_capture(stream);
    return (DeviceGraph *)stream;
}

static void launch_graph(UNUSED DeviceGraph *graph, UNUSED Stream *stream) {
}

static void destroy_graph(UNUSED DeviceGraph *graph) {
}

static void *use_memory(void *device) {
    AUTO_SCOPE;
    device_alloc(device_share(device), MEMORY_DEVICE, 1, "the test");
    return NULL;
}

typedef struct Capture {
    Stream *stream;
    Device *other; // for another thread
    pthread_t thread;
    bool fails;
} Capture;

static void enqueue(void *context) {
    Capture *capture = context;
    capture->thread = thread_start(use_memory, capture->other);
    clock_sleep(0.02);
    if (capture->fails) {
        fail(EXIT_ERROR, "a made-up fault");
    }
}

static void capture_once(void *context) {
    Capture *capture = context;
    device_replay(&(Replay){.warm = true}, capture->stream, enqueue, capture);
}

// Another thread's waits come after a capture, which ends even if its work fails.
static void check_captures(DeviceOps ops) {
    AUTO_SCOPE;
    ops.capture_begin = begin_capture;
    ops.capture_end = end_capture;
    ops.capture_cancel = cancel_capture;
    ops.graph_launch = launch_graph;
    ops.graph_destroy = destroy_graph;
    Capture capture = {
        .stream = device_open(&ops, 0)->setup, .other = device_open(&ops, 0), .fails = true};
    CHECK_FAILS(capture_once, &capture, EXIT_ERROR, "made-up");
    pthread_join(capture.thread, NULL);
    CHECK(!capturing && !capture.stream->device->capturing);
    capture.fails = false;
    capture_once(&capture);
    pthread_join(capture.thread, NULL);
}

int main(void) {
    setenv("XDG_CACHE_HOME", check_directory(), 1);
    AUTO_SCOPE;
    clicks = click_log_make(100, 1);
    static DeviceOps device;
    static MlpOps mlp;
    static Backend backend;
    device = device_cpu_ops;
    device.count = count;
    device.select = select_device;
    device.alloc = alloc;
    device.drain = drain;
    mlp = mlp_cpu_ops;
    mlp.matmul_chain = matmul_chain;
    backend = *backend_find("cpu");
    backend.name = "two";
    backend.device = &device;
    backend.mlp = &mlp;
    backend_register(&backend);
    check_two_devices();
    check_captures(device);
    return 0;
}
