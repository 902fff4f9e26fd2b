// The library in a process of its caller's: two models score on several threads at once, and a
// failure on any thread comes back with all that it held freed.
#include "app/library/library.h"
#include "app/run/train.h"
#include "data/write/writer.h"
#include "runtime/base/files.h"
#include "runtime/base/parallel.h"
#include "tests/support/check.h"

#include <hdf5.h>
#include <malloc.h>
#include <omp.h>

enum { ROWS = 150, THREADS = 4, ROUNDS = 6 };

static StopReason never(void *unused) {
    (void)unused;
    return STOP_NONE;
}

static void ignore_phase(void *unused, double grace, const char *state) {
    (void)unused, (void)grace, (void)state;
}

static void ignore_claim(void *unused) {
    (void)unused;
}

static Names words_of(const char *text) {
    Names words = {0};
    char *rest = text_copy(text);
    for (const char *word; (word = strsep(&rest, " "));) {
        names_add(&words, word);
    }
    return words;
}

static void train(void *settings) {
    Names overrides =
        words_of(text_format("train.device=cpu train.batch_size=64 model.embedding_dim=8 "
                             "model.top_mlp=[16] embedding.scale=0.3 %s",
                             (char *)settings));
    RunControl control = {
        .stop_requested = never, .may_abandon = ignore_phase, .claimed = ignore_claim};
    CHECK(run_train(&comm_alone, run_load_config(&comm_alone, NULL, &overrides), &control) ==
          EXIT_DONE);
}

typedef struct Served {
    char *path;
    Model *model;
    Rows rows;
    float expected[ROWS * CLASS_SCORE_COLUMNS]; // as `predict` scores them
    int64_t filled;
} Served;

static bool keep_scores(void *context, const Batch *batch, const Scores *scores) {
    Served *served = context;
    for (int64_t i = 0; i < batch->rows.count * scores->columns; i++) {
        served->expected[served->filled++] =
            i % scores->columns < SCORE_LOSS ? scores->values[i] : 0; // without labels
    }
    return true;
}

static void serve(Served *served, const char *profile, const char *settings) {
    Failure failure;
    const char *name = text_format("generated:%s,rows=%d", profile, ROWS);
    served->path = text_format("%s/%s", check_directory(), profile);
    train(text_format("data.train=%s output=%s %s", name, served->path, settings));
    served->model = library_load(served->path, NULL, &failure);
    CHECK_THAT(served->model, "%s", failure.message);
    Dataset *data = dataset_open(text_format("%s,seed=1", name));
    dataset_read(data, 0, ROWS, &served->rows);
    Session *session = library_open_session(served->model, &failure);
    session_score_all(session, data, false, keep_scores, served);
    session_close(session);
    CHECK(served->expected[1] != served->expected[1 + CLASS_SCORE_COLUMNS]);
}

static void *score_both(void *models) {
    omp_set_num_threads(1); // ThreadSanitizer cannot follow OpenMP's own threads
    Failure failure;
    for (int turn = 0; turn < ROUNDS; turn++) {
        const Served *served = (Served *)models + turn % 2;
        Session *session = library_open_session(served->model, &failure);
        CHECK_THAT(session, "%s", failure.message);
        for (int call = 0; call < 3; call++) {
            Scores scores;
            CHECK_THAT(library_score(session, &served->rows, &scores, &failure), "%s",
                       failure.message);
            CHECK(scores.rows * scores.columns == served->filled);
            CHECK(memcmp(scores.values, served->expected, (size_t)served->filled * sizeof(float)) ==
                  0);
        }
        session_close(session);
    }
    return NULL;
}

static void fail_to_load(const char *path, const char *overrides, const char *part) {
    Failure failure;
    Names words = words_of(overrides);
    CHECK(!library_load(path, &words, &failure));
    CHECK_THAT(strstr(failure.message, part), "%s", failure.message);
}

// The loads fail ever later. Training fails on a reader's thread, with its directory claimed.
static void fail_in_all_ways(const Served *served) {
    AUTO_SCOPE;
    const char *bare = text_format("%s/checkpoints", served->path),
               *output = text_format("%s/failed", check_directory());
    fail_to_load("/no/such/run", "train.batch_size=8", "no such directory");
    fail_to_load(bare, "train.batch_size=8", "not a run or a checkpoint");
    fail_to_load(served->path, "train.batch_size=[", "not valid YAML");
    fail_to_load(served->path, "train.device=abacus", "train.device");
    fail_to_load(served->path, "embedding.store=host embedding.store_mb=0.001", "no room");
    CHECK_FAILS(train, text_format("data.train=%s/labels.h5 output=%s", check_directory(), output),
                EXIT_INPUT, "row 2: the label is 7");
    CHECK(!file_exists(text_format("%s/.lock", output)));
}

static void write_bad_labels(Served *served) {
    Writer *writer =
        writer_open(text_format("%s/labels.h5", check_directory()), &served->model->schema);
    served->rows.labels[1] = 7;
    RowSink sink = writer_sink(writer);
    PackedRows packed = {0};
    sink.pack(sink.context, &served->rows, &packed);
    sink_put(&sink, &served->rows, &packed);
    writer_finish(writer);
}

// Descriptors, threads and bytes of the heap. The sanitizers have a heap of their own, and watch
// it.
static void count_held(int64_t held[3]) {
    Scope *scope = scope_open();
    held[0] = file_list("/proc/self/fd").count;
    held[1] = file_list("/proc/self/task").count;
    scope_end(&scope);
    enum { CACHED = 16 }; // fills the C library's cache of free blocks, which count as used
    for (size_t bytes = 8; bytes <= 1040; bytes += 16) {
        void *volatile blocks[CACHED];
        for (int i = 0; i < CACHED; i++) {
            blocks[i] = malloc(bytes);
        }
        for (int i = 0; i < CACHED; i++) {
            free(blocks[i]);
        }
    }
    H5garbage_collect();
    held[2] = (int64_t)(mallinfo2().uordblks + mallinfo2().hblkhd);
}

// A call of several batches gives each task's scores in one piece.
static void check_tasks(void) {
    Failure failure;
    const char *name = text_format("generated:criteo-kaggle,rows=%d", ROWS);
    const char *path = text_format("%s/tasks", check_directory());
    train(text_format("data.train=%s output=%s tasks.label.classes=3 tasks.amount.label=label "
                      "tasks.amount.loss=mse",
                      name, path));
    Model *model = library_load(path, NULL, &failure);
    CHECK_THAT(model, "%s", failure.message);
    Session *whole = session_open(model), *single = session_open(model);
    Dataset *data = dataset_open(name);
    Rows rows = {0};
    dataset_read(data, 0, ROWS, &rows);
    Scores all = session_score(whole, &rows);
    for (int row = 0; row < ROWS; row += 7) {
        dataset_read(data, row, 1, &rows);
        Scores one = session_score(single, &rows);
        const Task *tasks = model->config->tasks;
        CHECK(fabsf(scores_at(&all, tasks, 0, row)[SCORE_PROBABILITY] -
                    one.values[SCORE_PROBABILITY]) < 1e-5F);
        CHECK(fabsf(*scores_at(&all, tasks, 1, row) - one.values[CLASS_SCORE_COLUMNS]) < 1e-5F);
    }
    session_close(whole);
    session_close(single);
    model_close(model);
}

int main(void) {
    omp_set_num_threads(1);
    check_directory();
    AUTO_SCOPE;
    Served *models = NEW(Served, 2);
    serve(&models[0], "criteo-kaggle",
          "model.batch_norm=true data.buckets=4 embedding.min_count=2");
    serve(&models[1], "criteo-multihot",
          "model.interaction=cross model.classes=3 embedding.store=host embedding.cache_mb=4");
    pthread_t threads[THREADS];
    for (int t = 0; t < THREADS; t++) {
        threads[t] = thread_start(score_both, models);
    }
    for (int t = 0; t < THREADS; t++) {
        pthread_join(threads[t], NULL);
    }

    write_bad_labels(&models[0]);
    int64_t before[3], after[3];
    for (int round = 0; round < 23; round++) {
        count_held(round <= 3 ? before : after); // the libraries fill their caches at first
        fail_in_all_ways(&models[0]);
    }
    CHECK(after[0] == before[0] && after[1] <= before[1]);
    CHECK_THAT(after[2] - before[2] < 16 << 10, "the heap grew by %lld",
               (long long)(after[2] - before[2]));
    score_both(models);
    model_close(models[0].model);
    model_close(models[1].model);
    check_tasks();
    return 0;
}
