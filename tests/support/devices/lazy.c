#include "tests/support/devices/lazy.h"

#include "runtime/base/fail.h"
#include "runtime/base/memory.h"
#include "tests/support/devices/every_op.h"

#include <stdlib.h>

typedef struct QueuedOp {
    void (*run)(Stream *stream, const void *args);
    Stream *stream;
    void *args;
} QueuedOp;

// A stream's work, or a graph's. They outlive scopes, so their memory is the C library's.
typedef struct DeviceGraph {
    QueuedOp *tasks;
    int64_t first, count, done; // `first` is the number of tasks[0]
    bool in_capture;
    struct DeviceGraph *next;
} Queue;

struct Event {
    Queue *queue;
    int64_t after; // this many of its tasks
    bool in_capture;
};

static Queue *queues, *capture;
static int64_t launches;

static void append(Queue *queue, QueuedOp task) {
    size_t held = (size_t)(queue->count++ - queue->first);
    queue->tasks = realloc(queue->tasks, (held + 1) * sizeof task); // NOLINT(*-realloc-usage)
    REQUIRE(queue->tasks);
    queue->tasks[held] = task;
}

static void enqueue(Stream *stream, void (*run)(Stream *, const void *), const void *args,
                    size_t bytes) {
    Queue *queue = stream->handle;
    REQUIRE(!capture || queue->in_capture);
    append(capture ? capture : queue,
           (QueuedOp){.run = run, .stream = stream, .args = memcpy(malloc(bytes), args, bytes)});
}

static void run_until(Queue *queue, int64_t count) {
    while (queue->done < count) {
        QueuedOp task = queue->tasks[queue->done - queue->first];
        task.run(task.stream, task.args);
        free(task.args);
        queue->done++;
    }
    size_t left = (size_t)(queue->count - queue->done);
    if (left > 0) {
        memmove(queue->tasks, queue->tasks + (queue->done - queue->first), left * sizeof(QueuedOp));
    }
    queue->first = queue->done;
}

static void reach_event(Stream *stream, const void *args) {
    (void)stream;
    const Event *event = args;
    if (event->queue && event->queue->done < event->after) {
        run_until(event->queue, event->after);
    }
}

static void drain(void) {
    REQUIRE(!capture);
    for (Queue *queue = queues; queue; queue = queue->next) {
        run_until(queue, queue->count);
    }
}

static void *create_stream(bool urgent) {
    (void)urgent;
    Queue *queue = calloc(1, sizeof(Queue));
    queue->next = queues;
    return queues = queue;
}

// Events may still name the queue, so it stays in the list.
static void destroy_stream(void *handle) {
    (void)handle;
}

typedef struct Transfer {
    void *to;
    const void *from; // NULL fills
    size_t bytes;
    int byte;
} Transfer;

static void transfer(Stream *stream, const void *args) {
    (void)stream;
    const Transfer *t = args;
    t->from ? memcpy(t->to, t->from, t->bytes) : memset(t->to, t->byte, t->bytes);
}

static void copy(Stream *stream, void *to, const void *from, size_t bytes) {
    enqueue(stream, transfer, &(Transfer){.to = to, .from = from, .bytes = bytes},
            sizeof(Transfer));
}

static void fill(Stream *stream, void *to, int byte, size_t bytes) {
    enqueue(stream, transfer, &(Transfer){.to = to, .from = NULL, .bytes = bytes, .byte = byte},
            sizeof(Transfer));
}

static Event *create_event(bool timed) {
    (void)timed;
    return NEW(Event, 1);
}

static void record_event(Event *event, Stream *stream) {
    Queue *queue = stream->handle;
    *event = (Event){.queue = queue, .after = queue->count, .in_capture = queue->in_capture};
}

// In a capture the order of the calls is the graph's, and an event only brings a stream in.
static void await_event(Event *event, Stream *stream) {
    REQUIRE(event->in_capture == (capture != NULL));
    if (capture) {
        ((Queue *)stream->handle)->in_capture = true;
    } else {
        enqueue(stream, reach_event, event, sizeof *event);
    }
}

static void sync_event(Event *event) {
    REQUIRE(!capture);
    reach_event(NULL, event);
}

static void begin_capture(Stream *stream) {
    capture = calloc(1, sizeof(Queue));
    ((Queue *)stream->handle)->in_capture = true;
}

static DeviceGraph *end_capture(Stream *stream) {
    (void)stream;
    DeviceGraph *graph = capture;
    capture = NULL;
    for (Queue *queue = queues; queue; queue = queue->next) {
        queue->in_capture = false;
    }
    return graph;
}

static void run_graph(Stream *stream, const void *args) {
    (void)stream;
    const DeviceGraph *graph = args;
    for (int64_t i = 0; i < graph->count; i++) {
        graph->tasks[i].run(graph->tasks[i].stream, graph->tasks[i].args);
    }
}

static void launch_graph(DeviceGraph *graph, Stream *stream) {
    launches++;
    enqueue(stream, run_graph, graph, sizeof *graph);
}

static void destroy_graph(DeviceGraph *graph) {
    for (int64_t i = 0; i < graph->count; i++) {
        free(graph->tasks[i].args);
    }
    free(graph->tasks);
    free(graph);
}

static void cancel_capture(Stream *stream) {
    destroy_graph(end_capture(stream));
}

static void all_reduce(const Comm *handle, Stream *stream, void *data, size_t count, Type type,
                       Reduction reduction) {
    stream_sync(stream);
    collective_mpi_ops.all_reduce(handle, stream, data, count, type, reduction);
}

static void all_to_all_v(const Comm *handle, Stream *stream, const void *send,
                         const int64_t *send_counts, void *receive, const int64_t *receive_counts,
                         size_t item_bytes) {
    stream_sync(stream);
    collective_mpi_ops.all_to_all_v(handle, stream, send, send_counts, receive, receive_counts,
                                    item_bytes);
}

// The CPU's ops call none of the device's functions, so they can run on this one's streams.
#define WRAP(module, name, Args)                                              \
    static void run_##module##_##name(Stream *stream, const void *args) {     \
        module##_cpu_ops.name(stream, args);                                  \
    }                                                                         \
    static void wrapped_##module##_##name(Stream *stream, const Args *args) { \
        enqueue(stream, run_##module##_##name, args, sizeof *args);           \
    }
WRAP_MODEL_OPS
WRAP_METRICS_OPS
WRAP_RANKING_OPS

const Backend *lazy_backend(void) {
    static DeviceOps device;
    static CollectiveOps comm;
    static const Backend backend = {.name = "lazy",
                                    .device = &device,
                                    .collectives = &comm,
                                    .optim = &optim_table,
                                    .embedding = &embedding_table,
                                    .mlp = &mlp_table,
                                    .metrics = &metrics_table,
                                    .ranking = &ranking_table};
    device = device_cpu_ops;
    device.stream_create = create_stream;
    device.stream_destroy = destroy_stream;
    device.copy = copy;
    device.fill = fill;
    device.event_create = create_event;
    device.event_record = record_event;
    device.event_await = await_event;
    device.event_sync = sync_event;
    device.drain = drain;
    device.capture_begin = begin_capture;
    device.capture_end = end_capture;
    device.capture_cancel = cancel_capture;
    device.graph_launch = launch_graph;
    device.graph_destroy = destroy_graph;
    comm = collective_mpi_ops;
    comm.all_reduce = all_reduce;
    comm.all_to_all_v = all_to_all_v;
    return &backend;
}

int64_t lazy_graph_launches(void) {
    return launches;
}
