#include "tests/support/live.h"

#include "app/export/export.h"
#include "runtime/base/clock.h"
#include "runtime/base/files.h"
#include "runtime/base/parallel.h"
#include "runtime/base/random.h"
#include "tests/support/check.h"
#include "tests/support/click_log.h"

enum { DAYS = 3, ROWS = 300, CALLS = 3, SCORERS = 3 };

static const DlrmOptions quiet = {.threads = 1};

static const char *place(const char *kind, const char *rows, int day) {
    return text_format("%s/%s-%s-%d", check_directory(), kind, rows, day);
}

// Few rows a day, so that ids come and go.
static const char *run_of(int day) {
    const char *run = place("run", "", day);
    if (file_is_absent(run)) {
        DlrmData log = click_log_make(40, (uint64_t)day);
        const char *keys[] = {"embedding.evict_after=2",
                              "embedding.tables.user.min_count=2",
                              "model.interaction=cat",
                              "embedding.tables.item.dim=19",
                              day ? text_format("train.init=%s", place("run", "", day - 1)) : NULL,
                              NULL};
        CHECK_OK(dlrm_train(
            &(DlrmTraining){
                .config_text = click_log_config, .overrides = keys, .output = run, .train = &log},
            &quiet, NULL));
    }
    return run;
}

static void write_days(const char *rows) {
    for (int day = 0; day < DAYS && file_is_absent(place("export", rows, day)); day++) {
        ExportRequest request = {
            .model = run_of(day), .directory = place("export", rows, day), .rows = rows};
        export_write(&request);
        if (day > 0) {
            request.directory = place("delta", rows, day);
            request.since = place("export", rows, day - 1);
            export_write(&request);
        }
    }
}

const char *live_export(int day) {
    write_days("fp32");
    return place("export", "fp32", day);
}

const char *live_delta(int day) {
    write_days("fp32");
    return place("delta", "fp32", day);
}

static uint64_t hash_bytes(const void *bytes, size_t count) {
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++) {
        hash = hash_pair(hash, ((const unsigned char *)bytes)[i]);
    }
    return hash;
}

typedef struct LiveTrial {
    DlrmModel *model;
    DlrmData log;
    uint64_t expected[DAYS][CALLS];
    _Atomic int calls, day; // that have ended, and up to which deltas have
} LiveTrial;

static uint64_t answer(DlrmSession *session, const DlrmData *log, int call) {
    if (call == 0) {
        DlrmScores scores;
        CHECK_OK(dlrm_score(session, log, NULL, &scores));
        return hash_bytes(scores.values, ROWS * sizeof(double));
    }
    if (call == 1) {
        DlrmEmbeddings found;
        DlrmData ids = {.columns = &log->columns[LOG_ITEM], .column_count = 1, .rows = ROWS};
        CHECK_OK(dlrm_embeddings(session, "item", &ids, &found));
        return hash_bytes(found.values, ROWS * (size_t)found.dim * sizeof(float));
    }
    const char *metrics;
    CHECK_OK(dlrm_evaluate(session, log, &metrics));
    return hash_bytes(metrics, strlen(metrics));
}

static void check_call(LiveTrial *trial, DlrmSession *session, int call) {
    int first = trial->day;
    uint64_t found = answer(session, &trial->log, call);
    bool known = false;
    for (int day = first, last = trial->day + 1; day <= MIN(last, DAYS - 1); day++) {
        known |= found == trial->expected[day][call];
    }
    CHECK_THAT(known, "call %d after day %d", call, first);
    trial->calls++;
}

static void *keep_scoring(void *context) {
    LiveTrial *trial = context;
    DlrmSession *session;
    CHECK_OK(dlrm_session_open(trial->model, &quiet, &session));
    for (int call = 0; trial->day < DAYS - 1; call++) {
        check_call(trial, session, call % CALLS);
    }
    dlrm_session_close(session);
    return NULL;
}

static DlrmModel *load(const char *path, const char *device, const char *store) {
    DlrmModel *model;
    const char *keys[] = {text_format("train.device=%s", device), "embedding.cache_mb=0.001",
                          text_format("embedding.store=%s", store), NULL};
    CHECK_OK(dlrm_model_load(path, keys, &quiet, &model));
    return model;
}

static void follow_days(LiveTrial *trial, DlrmModel *model, const char *rows, bool threads) {
    DlrmSession *session;
    pthread_t scorers[SCORERS];
    trial->model = model;
    trial->day = 0;
    CHECK_OK(dlrm_session_open(model, &quiet, &session));
    for (int i = 0; threads && i < SCORERS; i++) {
        scorers[i] = thread_start(keep_scoring, trial);
    }
    for (int day = 0; day < DAYS; trial->day = day++) {
        for (int calls = trial->calls; threads && trial->calls < calls + SCORERS;) {
            clock_sleep(0.001);
        }
        if (day > 0) {
            CHECK_OK(dlrm_model_apply(model, place("delta", rows, day), &quiet));
        }
        for (int call = 0; call < CALLS; call++) {
            CHECK(answer(session, &trial->log, call) == trial->expected[day][call]);
        }
    }
    for (int i = 0; threads && i < SCORERS; i++) {
        pthread_join(scorers[i], NULL);
    }
    dlrm_session_close(session);
    dlrm_model_close(model);
}

static void expect_days(LiveTrial *trial, const char *device, const char *rows) {
    write_days(rows);
    for (int day = 0; day < DAYS; day++) {
        DlrmModel *model = load(place("export", rows, day), device, "device");
        DlrmSession *session;
        CHECK_OK(dlrm_session_open(model, &quiet, &session));
        for (int call = 0; call < CALLS; call++) {
            trial->expected[day][call] = answer(session, &trial->log, call);
            CHECK(day == 0 || trial->expected[day][call] != trial->expected[day - 1][call]);
        }
        dlrm_session_close(session);
        dlrm_model_close(model);
    }
}

void check_live_models(const char *device, bool threads) {
    AUTO_SCOPE;
    const char *stores[] = {"device", "host", "disk"};
    LiveTrial trial = {.log = click_log_make(ROWS, 99)};
    expect_days(&trial, device, "fp32");
    follow_days(&trial, load(live_export(0), device, "device"), "fp32", threads);
    for (int s = 0; s < COUNT_OF(stores); s++) {
        follow_days(&trial, load(run_of(0), device, stores[s]), "fp32", threads);
    }
    expect_days(&trial, device, "int8");
    for (int s = 0; s < (text_equals(device, "cpu") ? 1 : COUNT_OF(stores)); s++) {
        follow_days(&trial, load(place("export", "int8", 0), device, stores[s]), "int8", threads);
    }
}
