#include "runtime/base/ordered_pipeline.h"

#include "runtime/base/heartbeat.h"
#include "runtime/base/numeric.h"
#include "runtime/base/parallel.h"

#include <pthread.h>

enum { MOST_THREADS = 24 }; // more only wait for the two stages that run in order

// Pieces lie in a ring. No stage belongs to a thread: each takes whichever has work, the last
// first.
typedef struct Flow {
    const OrderedPipeline *pipeline;
    char *pieces;
    bool *worked;
    int size;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int64_t begun, finished;
    bool beginning, finishing, ended, abandoned;
    Workers workers;
} Flow;

static void *piece_at(const Flow *flow, int64_t number) {
    return flow->pieces + (size_t)(number % flow->size) * flow->pipeline->piece_bytes;
}

static void finish_next(Flow *flow) {
    flow->finishing = true;
    pthread_mutex_unlock(&flow->lock);
    flow->pipeline->finish(flow->pipeline->context, piece_at(flow, flow->finished));
    workers_check(&flow->workers);
    pthread_mutex_lock(&flow->lock);
    flow->worked[flow->finished++ % flow->size] = false;
    flow->finishing = false;
    pthread_cond_signal(&flow->changed);
}

// The thread that began a piece works on it too, while it is in that core's cache.
static void begin_next(Flow *flow) {
    const OrderedPipeline *pipeline = flow->pipeline;
    int64_t number = flow->begun;
    flow->beginning = true;
    pthread_mutex_unlock(&flow->lock);
    bool more = pipeline->begin(pipeline->context, piece_at(flow, number));
    pthread_mutex_lock(&flow->lock);
    flow->beginning = false;
    flow->ended = !more;
    if (more) {
        flow->begun++;
        pthread_mutex_unlock(&flow->lock);
        pthread_cond_signal(&flow->changed);
        pipeline->work(pipeline->context, piece_at(flow, number));
        heartbeat_tick();
        pthread_mutex_lock(&flow->lock);
        flow->worked[number % flow->size] = true;
    }
}

// The stages, which alone can fail, run without the lock.
static void take_turns(void *context) {
    Flow *flow = context;
    pthread_mutex_lock(&flow->lock);
    while (!flow->abandoned && (!flow->ended || flow->finished < flow->begun)) {
        if (!flow->finishing && flow->worked[flow->finished % flow->size]) {
            finish_next(flow);
        } else if (!flow->beginning && !flow->ended && flow->begun < flow->finished + flow->size) {
            begin_next(flow);
        } else {
            pthread_cond_wait(&flow->changed, &flow->lock);
        }
    }
    pthread_mutex_unlock(&flow->lock);
}

static void *run(void *context) {
    Flow *flow = context;
    bool done = workers_run(&flow->workers, take_turns, flow);
    pthread_mutex_lock(&flow->lock);
    flow->abandoned |= !done;
    pthread_cond_broadcast(&flow->changed);
    pthread_mutex_unlock(&flow->lock);
    return NULL;
}

void ordered_pipeline_run(const OrderedPipeline *pipeline, int threads) {
    threads = MIN(MAX(threads, 1), MOST_THREADS);
    Flow flow = {.pipeline = pipeline,
                 .size = 2 * threads - 1,
                 .lock = PTHREAD_MUTEX_INITIALIZER,
                 .changed = PTHREAD_COND_INITIALIZER};
    AUTO_SCOPE;
    flow.pieces = memory_alloc((size_t)flow.size, pipeline->piece_bytes);
    flow.worked = NEW(bool, flow.size);
    workers_start(&flow.workers);
    do {
        pthread_t helpers[MOST_THREADS];
        int started = 0;
        flow.ended = false;
        while (started < threads - 1 && pthread_create(&helpers[started], NULL, run, &flow) == 0) {
            started++;
        }
        run(&flow);
        for (int t = 0; t < started; t++) {
            pthread_join(helpers[t], NULL);
        }
        workers_check(&flow.workers);
    } while (pipeline->refill && pipeline->refill(pipeline->context));
}
