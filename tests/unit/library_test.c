// The library in a process of its caller's: sessions score on several threads at once, a call can
// be stopped, and a failure on any thread comes back with all that it held freed.
#include "app/library/call.h"
#include "data/arrow/abi.h"
#include "runtime/base/files.h"
#include "runtime/base/json.h"
#include "runtime/base/parallel.h"
#include "tests/support/check.h"
#include "tests/support/click_log.h"

#include <errno.h>
#include <hdf5.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { ROWS = 300, STEPS = 20, THREADS = 4 };
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
enum { MANY_CALLS = 2000 }; // they have a heap of their own, and watch it
#else
enum { MANY_CALLS = 1000000 };
#endif

static const DlrmOptions quiet = {.threads = 1}; // ThreadSanitizer cannot follow OpenMP's threads
static DlrmData clicks, clicks_file;

static const char *place(const char *name) {
    return text_format("%s/%s", check_directory(), name);
}

// `settings` are overrides, with spaces between them.
static DlrmStatus train(const char *name, const DlrmData *data, const char *settings,
                        const DlrmOptions *options, DlrmRun **run) {
    const char *overrides[8] = {"train.epochs=2"}, **next = overrides + 1;
    for (char *rest = text_copy(settings); rest;) {
        *next++ = strsep(&rest, " ");
    }
    return dlrm_train(&(DlrmTraining){.config_text = click_log_config,
                                      .overrides = overrides,
                                      .output = place(name),
                                      .train = data,
                                      .valid = data},
                      options, run);
}

static DlrmSession *open_session(const char *name, const DlrmOptions *options) {
    DlrmModel *model;
    DlrmSession *session;
    CHECK_OK(dlrm_model_load(place(name), NULL, &quiet, &model));
    CHECK_OK(dlrm_session_open(model, options, &session));
    dlrm_model_close(model);
    return session;
}

static DlrmScores score(DlrmSession *session, const DlrmData *data, const DlrmData *context) {
    DlrmScores scores;
    CHECK_OK(dlrm_score(session, data, context, &scores));
    scores.values =
        memory_copy(scores.values, (size_t)(scores.rows * scores.columns) * sizeof(double));
    return scores;
}

static void check_alike(DlrmScores scores, DlrmScores expected, double tolerance) {
    CHECK(scores.rows == expected.rows && scores.columns == expected.columns);
    for (int64_t i = 0; i < scores.rows * scores.columns; i++) {
        CHECK_NEAR(scores.values[i], expected.values[i], tolerance);
    }
}

// What the callbacks have got, and when they ask to stop.
typedef struct Witness {
    pthread_t thread;
    int64_t stop_step, stop_call, calls, step;
    bool saw_valid;
    char warning[FAIL_MESSAGE_BYTES];
} Witness;

static void note_message(void *context, DlrmLevel level, const char *text) {
    Witness *witness = context;
    CHECK(pthread_equal(witness->thread, pthread_self()));
    if (level == DLRM_WARNING) {
        snprintf(witness->warning, sizeof witness->warning, "%s", text);
    }
}

static int note_progress(void *context, const DlrmProgress *progress) {
    Witness *witness = context;
    CHECK(pthread_equal(witness->thread, pthread_self()));
    CHECK(progress->step == 0 || (progress->steps == STEPS && progress->loss > 0));
    CHECK(progress->step >= witness->step);
    witness->step = progress->step;
    witness->saw_valid |= progress->valid && strstr(progress->valid, "\"auc\"");
    return ++witness->calls == witness->stop_call ||
           (witness->stop_step && progress->step == witness->stop_step);
}

static DlrmOptions *watched_by(Witness *witness) {
    witness->thread = pthread_self();
    DlrmOptions options = {
        .context = witness, .message = note_message, .progress = note_progress, .threads = 1};
    return memory_copy(&options, sizeof options);
}

// Columns train as their file does. So does a run that was stopped, at a step or anywhere else.
static void check_training(void) {
    DlrmRun *run;
    Witness whole = {0}, witness = {.stop_step = 3};
    CHECK_OK(train("file", &clicks_file, NULL, &quiet, &run));
    const char *digest = click_log_result(run, "digest");
    CHECK_OK(train("run", &clicks, NULL, watched_by(&whole), &run));
    CHECK(text_equals(run->directory, place("run")) && whole.step == STEPS && whole.saw_valid);
    CHECK(text_equals(click_log_result(run, "digest"), digest));

    CHECK_REFUSED(train("stopped", &clicks, NULL, watched_by(&witness), &run), DLRM_STOPPED,
                  "stopped by the caller after step");
    CHECK(!run->summary && file_exists(place("stopped/checkpoints/latest")));
    dlrm_run_free(run);
    CHECK_OK(train("stopped", &clicks, NULL, &quiet, &run));
    CHECK(text_equals(click_log_result(run, "digest"), digest));

    Dice dice = {1};
    int stops = 0, latest = 1;
    for (DlrmStatus status = DLRM_STOPPED; status != DLRM_OK; stops++) {
        witness = (Witness){.stop_call = latest};
        latest += dice_between(&dice, 1, 1 + latest / 2);
        status = train("often", &clicks, NULL, watched_by(&witness), NULL);
        CHECK_THAT(status == DLRM_OK || status == DLRM_STOPPED, "%s", dlrm_error());
        CHECK(stops > 0 || strstr(dlrm_error(), "before it trained"));
        CHECK_THAT(!witness.warning[0], "%s", witness.warning);
        CHECK(!file_exists(place("often/.lock")));
    }
    CHECK_OK(train("often", &clicks, NULL, &quiet, &run));
    CHECK(stops > 3 && text_equals(click_log_result(run, "digest"), digest));

    CHECK_REFUSED(train("timed", &clicks, "train.time_limit=0.000001", &quiet, NULL), DLRM_STOPPED,
                  "stopped by train.time_limit");
    file_close(file_create(place("timed/stop")));
    CHECK_REFUSED(train("timed", &clicks, NULL, &quiet, NULL), DLRM_STOPPED, "by the stop file");
}

static void check_scores(void) {
    DlrmSession *session = open_session("run", &quiet);
    DlrmScores expected = score(session, &clicks_file, NULL);
    CHECK(expected.rows == ROWS && expected.values[0] != expected.values[1]);
    check_alike(score(session, &clicks, NULL), expected, 1e-6);

    // One user in the context is that user in every row.
    DlrmColumn columns[LOG_COLUMNS];
    const char *users[ROWS];
    for (int row = 0; row < ROWS; row++) {
        users[row] = "\u00fc7";
    }
    memcpy(columns, clicks.columns, sizeof columns);
    columns[LOG_USER].texts = users;
    check_alike(
        score(session, &(DlrmData){.columns = columns + 1, .column_count = 3, .rows = ROWS},
              &(DlrmData){.columns = columns, .column_count = 1, .rows = 1}),
        score(session, &(DlrmData){.columns = columns, .column_count = 4, .rows = ROWS}, NULL),
        1e-6);

    const char *metrics;
    double loss = 0;
    for (int row = 0; row < ROWS; row++) {
        double p = expected.values[row];
        loss -= log(columns[LOG_CLICKED].integers[row] ? p : 1 - p) / ROWS;
    }
    CHECK_OK(dlrm_evaluate(session, &clicks, &metrics));
    CHECK_NEAR(json_get_number(json_parse(metrics, strlen(metrics)), "log_loss"), loss, 1e-6);

    DlrmEmbeddings vectors;
    DlrmColumn ids = {.name = "any", .texts = (const char *[]){"7", "unheard of", "8"}};
    DlrmData some = {.columns = &ids, .column_count = 1, .rows = 3};
    CHECK_OK(dlrm_embeddings(session, "item", &some, &vectors));
    CHECK(vectors.rows == 3 && vectors.dim == 4 && vectors.values[4] == 0);
    float seven = vectors.values[0];
    ids = (DlrmColumn){.name = "any", .integers = (const int64_t[]){8, 8, 7}};
    CHECK_OK(dlrm_embeddings(session, "item", &some, &vectors));
    CHECK(vectors.values[8] == seven && vectors.values[0] != seven);
    dlrm_session_close(session);

    CHECK_OK(dlrm_export(place("run"), place("export"), &quiet));
    session = open_session("export", &quiet);
    check_alike(score(session, &clicks, NULL), expected, 1e-6);
    dlrm_session_close(session);

    for (int by_path = 0; by_path < 2; by_path++) {
        const DlrmData *data = by_path ? &clicks_file : &clicks;
        Witness witness = {0};
        session = open_session("run", watched_by(&witness));
        witness.calls = 0;
        score(session, data, NULL);
        for (int64_t call = witness.calls; call > 0; call /= 2) {
            witness.calls = 0;
            witness.stop_call = call;
            CHECK_REFUSED(dlrm_score(session, data, NULL, &(DlrmScores){0}), DLRM_STOPPED, "stop");
            witness.calls = 0;
            CHECK_REFUSED(dlrm_evaluate(session, data, &metrics), DLRM_STOPPED, "stop");
        }
        CHECK(witness.stop_call == 1);
        check_alike(score(session, data, NULL), expected, 1e-6);
        dlrm_session_close(session);
    }
}

typedef struct Served {
    DlrmModel *model;
    DlrmScores expected;
} Served;

static void *score_both(void *models) {
    AUTO_SCOPE;
    for (int turn = 0; turn < 4; turn++) {
        const Served *served = (Served *)models + turn % 2;
        DlrmSession *session;
        CHECK_OK(dlrm_session_open(served->model, &quiet, &session));
        check_alike(score(session, &clicks, NULL), served->expected, 0);
        check_alike(score(session, &clicks_file, NULL), served->expected, 1e-5);
        const char *path = text_format("/no/such/run/%p", (void *)&turn);
        CHECK_REFUSED(dlrm_model_load(path, NULL, &quiet, &(DlrmModel *){0}), DLRM_BAD_INPUT, path);
        dlrm_session_close(session);
    }
    return NULL;
}

static void *train_beside(void *name) {
    AUTO_SCOPE;
    Witness witness = {0};
    CHECK_OK(train(name, &clicks, "model.cross_layers=5", watched_by(&witness), NULL));
    CHECK_THAT(strstr(witness.warning, "model.cross_layers"), "%s", witness.warning);
    return NULL;
}

// The second model has a cache, two tasks and named classes.
static void check_threads(void) {
    CHECK_OK(train("tasks", &clicks,
                   "tasks.item.label=clicked tasks.item.classes=3 tasks.cost.label=clicked "
                   "tasks.cost.loss=mse embedding.store=host embedding.cache_mb=1",
                   &quiet, NULL));
    Served models[2];
    for (int m = 0; m < 2; m++) {
        DlrmSession *session;
        CHECK_OK(dlrm_model_load(place(m ? "tasks" : "run"), NULL, &quiet, &models[m].model));
        CHECK_OK(dlrm_session_open(models[m].model, &quiet, &session));
        models[m].expected = score(session, &clicks, NULL);
        score(session, &clicks_file, NULL);
        dlrm_session_close(session);
    }
    const DlrmModelInfo *info = dlrm_model_info(models[1].model);
    Text text = {0};
    for (const DlrmInput *in = info->inputs; in < info->inputs + info->input_count; in++) {
        text_add(&text, "%s %d %d, ", in->name, in->role, in->dim);
    }
    for (const DlrmOutput *out = info->outputs; out < info->outputs + info->output_count; out++) {
        text_add(&text, "%s %s %s %d, ", out->name, out->task, out->kind, out->class_count);
    }
    CHECK_THAT(text_equals(text.chars, "price 0 0, user 1 4, item 1 4, tags 2 4, "
                                       "item_class item class 3, item_probability item probability "
                                       "3, cost_value cost value 0, "),
               "%s", text.chars);

    pthread_t threads[THREADS + 2] = {thread_start(train_beside, "one"),
                                      thread_start(train_beside, "other")};
    for (int t = 2; t < COUNT_OF(threads); t++) {
        threads[t] = thread_start(score_both, models);
    }
    for (int t = 0; t < COUNT_OF(threads); t++) {
        pthread_join(threads[t], NULL);
    }
    dlrm_model_close(models[0].model);
    dlrm_model_close(models[1].model);
}

static void warn(void *locale) {
    CHECK(uselocale(NULL) == locale);
    log_warning("from a worker");
}

static void *work(void *workers) {
    workers_run(workers, warn, ((Workers *)workers)->locale);
    return NULL;
}

static void start_worker(UNUSED void *unused) {
    Workers workers;
    workers_start(&workers);
    pthread_join(thread_start(work, &workers), NULL);
}

static int score_again(void *session, UNUSED const DlrmProgress *progress) {
    if (*(DlrmSession **)session) {
        CHECK_REFUSED(dlrm_score(*(DlrmSession **)session, &clicks, NULL, &(DlrmScores){0}),
                      DLRM_BAD_INPUT, "in another call");
    }
    return 0;
}

// A worker's message comes on the calling thread, and a callback's own call leaves the outer alone.
static void check_callbacks(void) {
    Witness witness = {0};
    CHECK_OK(call_run(watched_by(&witness), start_worker, NULL));
    CHECK(text_equals(witness.warning, "from a worker"));
    DlrmSession *session = NULL;
    session = open_session(
        "run", &(DlrmOptions){.context = &session, .progress = score_again, .threads = 1});
    CHECK(score(session, &clicks, NULL).rows == ROWS && strstr(dlrm_error(), "in another call"));
    dlrm_session_close(session);
}

static int refuse_schema(UNUSED struct ArrowArrayStream *stream, UNUSED struct ArrowSchema *out) {
    return EIO;
}

static const char *tell_cause(UNUSED struct ArrowArrayStream *stream) {
    return "the database has gone";
}

static void keep_stream(UNUSED struct ArrowArrayStream *stream) {
    CHECK_THAT(false, "the library released the caller's stream");
}

// Scores the first two rows, with another column in the place of one.
static DlrmStatus score_with(DlrmSession *session, int index, DlrmColumn column) {
    DlrmColumn columns[LOG_COLUMNS];
    memcpy(columns, clicks.columns, sizeof columns);
    columns[index] = column;
    return dlrm_score(session, &(DlrmData){.columns = columns, .column_count = 4, .rows = 2}, NULL,
                      &(DlrmScores){0});
}

static void fail_to_score(DlrmSession *session) {
    const char *words[] = {"cheap", "dear"};
    const DlrmStatus bad = DLRM_BAD_INPUT;
    DlrmScores scores;
    CHECK_REFUSED(score_with(session, LOG_ITEM, (DlrmColumn){.name = "itme", .texts = words}), bad,
                  "'item'");
    CHECK_REFUSED(score_with(session, LOG_PRICE, (DlrmColumn){.name = "price", .texts = words}),
                  bad, "price");
    CHECK_REFUSED(score_with(session, LOG_ITEM, (DlrmColumn){.name = "item"}), bad, "exactly one");
    CHECK_REFUSED(score_with(session, LOG_ITEM, (DlrmColumn){.texts = words}), bad, "no name");
    DlrmColumn tags = {.name = "tags", .texts = words, .offsets = (const int64_t[]){0, 2, 1}};
    CHECK_REFUSED(score_with(session, LOG_TAGS, tags), bad, "offsets[2] is 1");
    struct ArrowArrayStream stream = {
        .get_schema = refuse_schema, .get_last_error = tell_cause, .release = keep_stream};
    CHECK(dlrm_score(session, &(DlrmData){.stream = &stream}, NULL, &scores) != DLRM_OK);
    CHECK_THAT(strstr(dlrm_error(), "the database has gone"), "%s", dlrm_error());
    CHECK_REFUSED(dlrm_score(session, &(DlrmData){0}, NULL, &scores), bad, "exactly one");
    CHECK_REFUSED(dlrm_score(session, NULL, NULL, &scores), bad, "data must not be NULL");
    CHECK_REFUSED(dlrm_score(NULL, &clicks, NULL, &scores), bad, "session must not be NULL");
    CHECK_REFUSED(dlrm_score(session, &clicks_file, &clicks, &scores), bad, "not paths");
    CHECK_REFUSED(dlrm_embeddings(session, "price", &clicks, &(DlrmEmbeddings){0}), bad, "price");
    DlrmData empty = clicks;
    empty.rows = 0;
    CHECK_OK(dlrm_score(session, &empty, NULL, &scores));
    CHECK(scores.rows == 0 && scores.columns == 1);
}

static void fail_to_load(const char *name, const char *override, const char *part) {
    DlrmModel *model;
    const char *overrides[] = {"embedding.store=host", override, NULL};
    CHECK(dlrm_model_load(place(name), overrides, &quiet, &model) != DLRM_OK && !model);
    CHECK_THAT(strstr(dlrm_error(), part), "%s", dlrm_error());
}

// The loads fail ever later. Training fails with its directory claimed: in the conversion, and in
// the loop, with the reader's threads at work.
static void fail_in_all_ways(DlrmSession *session) {
    AUTO_SCOPE;
    fail_to_load("nowhere", NULL, "no such directory");
    fail_to_load("run/checkpoints", NULL, "not a run");
    fail_to_load("run", "train.batch_size=[", "not valid YAML");
    fail_to_load("run", "train.device=abacus", "train.device");
    fail_to_load("run", "embedding.store_mb=0.0001", "no room");
    fail_to_load("file", NULL, "damaged");
    CHECK(dlrm_model_load(place("export"), NULL, &quiet, &(DlrmModel *){0}) == DLRM_BAD_INPUT);
    CHECK_THAT(strstr(dlrm_error(), "model.safetensors"), "%s", dlrm_error());
    DlrmData unlabelled = clicks;
    unlabelled.column_count = LOG_CLICKED;
    CHECK_REFUSED(dlrm_evaluate(session, &unlabelled, &(const char *){0}), DLRM_BAD_INPUT, "label");
    CHECK_REFUSED(train("failed", &unlabelled, NULL, &quiet, NULL), DLRM_BAD_INPUT, "clicked");
    CHECK_REFUSED(
        train("failed", &clicks_file, "optimizer.name=sgd optimizer.lr=1e30", &quiet, NULL),
        DLRM_DIVERGED, "diverged");
    CHECK(!file_exists(place("failed/.lock")));
    fail_to_score(session);
}

typedef struct Held {
    int64_t descriptors, threads, heap_bytes, resident_bytes;
} Held;

static Held count_held(void) {
    Scope *scope = scope_open();
    const char *pages = strchr(file_read_start("/proc/self/statm", 128).chars, ' ');
    Held held = {.descriptors = file_list("/proc/self/fd").count,
                 .threads = file_list("/proc/self/task").count,
                 .resident_bytes = strtoll(pages, NULL, 10) * getpagesize()};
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
    held.heap_bytes = (int64_t)(mallinfo2().uordblks + mallinfo2().hblkhd);
    return held;
}

static void check_no_growth(Held before, Held after) {
    CHECK(after.descriptors == before.descriptors && after.threads <= before.threads);
    CHECK_THAT(after.heap_bytes - before.heap_bytes < 16 << 10, "the heap grew by %lld",
               (long long)(after.heap_bytes - before.heap_bytes));
}

static void check_failures(DlrmSession *session) {
    DlrmScores expected = score(session, &clicks, NULL);
    Names steps = file_list(place("file/checkpoints"));
    for (int i = 0; i < steps.count; i++) {
        Names files = file_list(steps.items[i]);
        for (int f = 0; f < files.count; f++) {
            CHECK(!text_ends_with(files.items[f], ".h5") || truncate(files.items[f], 999) == 0);
        }
    }
    CHECK(truncate(place("export/model.safetensors"), 999) == 0);
    Held before;
    for (int round = 0; round < 10; round++) {
        before = round <= 3 ? count_held() : before; // the libraries fill their caches at first
        fail_in_all_ways(session);
    }
    check_no_growth(before, count_held());
    check_alike(score(session, &clicks, NULL), expected, 0);
}

// Every call has an id that no earlier one had.
static void check_many_calls(DlrmSession *session) {
    DlrmColumn columns[LOG_COLUMNS];
    int64_t item;
    memcpy(columns, clicks.columns, sizeof columns);
    columns[LOG_ITEM].integers = &item;
    DlrmData row = {.columns = columns, .column_count = LOG_CLICKED, .rows = 1};
    Held before = count_held();
    for (item = 0; item < MANY_CALLS; item++) {
        CHECK_OK(dlrm_score(session, &row, NULL, &(DlrmScores){0}));
        if (item % 1000 == 0) {
            fail_to_score(session);
        }
    }
    Held after = count_held();
    check_no_growth(before, after);
    CHECK(MANY_CALLS < 1000000 || after.resident_bytes - before.resident_bytes < 1 << 20);
}

static void list_handlers(void (**handlers)(int)) {
    for (int number = 1; number < SIGRTMIN; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        handlers[number] = action.sa_handler;
    }
}

int main(void) {
    setenv("XDG_CACHE_HOME", check_directory(), 1);
    AUTO_SCOPE;
    void (*handlers[2][NSIG])(int) = {0};
    list_handlers(handlers[0]);
    clicks = click_log_make(ROWS, 1);
    clicks_file = click_log_write(&clicks, "clicks.csv");
    check_training();
    check_scores();
    check_threads();
    check_callbacks();
    DlrmSession *session = open_session("run", &quiet);
    check_failures(session);
    check_many_calls(session);
    dlrm_session_close(session);
    list_handlers(handlers[1]);
    CHECK(memcmp(handlers[0], handlers[1], sizeof handlers[0]) == 0);
    return 0;
}
