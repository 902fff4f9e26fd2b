// The host fetches a batch's rows only once the device has the batch before to work on. It waits
// for the keys to do so, and on several GPUs those come only as an earlier step ends.
#include "app/cli/process/job.h"
#include "app/model/training.h"
#include "runtime/base/memory.h"
#include "tests/support/check.h"

enum { BATCHES = 6 };

typedef struct Observer {
    Model *model;
    int64_t rows[BATCHES]; // that the store had when each batch was handed to the device
} Observer;

static void observe(void *context, InFlightBatch *batch) {
    Observer *observer = context;
    observer->rows[batch->number] = tables_stats(observer->model->tables).rows.held;
}

static Observer run_pass(const Comm *comm, const Config *config, Dataset *data, int batches) {
    AUTO_SCOPE;
    Transform transform = transform_fit(data, config->data.dense_transform, false, 0);
    Platform *platform = platform_open(
        comm,
        &(PlatformSpec){.device = "cpu", .precision = PRECISION_FP32, .always_exchange = true});
    Observer observer = {
        .model = model_create(platform, config, dataset_schema(data), &transform, MODEL_TRAIN)};
    Session *session = session_open(observer.model);
    Reader *reader = training_open_reader(session, data);
    reader_start(reader, 0, batches);
    session_run_pass(session, &(SessionPass){.mode = EMBEDDING_TRAIN,
                                             .feed = session_feed(reader),
                                             .batches = batches,
                                             .execute = observe,
                                             .context = &observer});
    return observer;
}

int main(void) {
    const Comm *comm = job_join();
    char *keys[] = {"embedding.store=host", "embedding.cache_mb=16", "train.batch_size=96"};
    Config *config = config_load(NULL, &(Names){.items = keys, .count = COUNT_OF(keys)});
    Dataset *data = dataset_open("generated:criteo-kaggle,rows=1000");
    Observer all = run_pass(comm, config, data, BATCHES);
    for (int last = 0; last < BATCHES - 1; last++) {
        CHECK(all.rows[last] < all.rows[last + 1]);
        CHECK(run_pass(comm, config, data, last + 1).rows[last] == all.rows[last]);
    }
    dataset_close(data);
    job_leave();
    return 0;
}
