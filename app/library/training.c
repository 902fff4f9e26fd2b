#include "app/library/call.h"
#include "app/library/data.h"
#include "app/library/job.h"
#include "app/library/run_control.h"
#include "runtime/base/files.h"

typedef struct TrainCall {
    const DlrmTraining *training;
    bool began;
    DlrmRun *run; // once the run has finished or can stop
} TrainCall;

static void add_override(Names *overrides, const char *key, const char *yaml) {
    names_add(overrides, text_format("%s=%s", key, yaml));
}

static Config *load_config(const DlrmTraining *training) {
    const struct {
        const char *name;
        const DlrmData *data;
    } splits[] = {{"train", training->train}, {"valid", training->valid}, {"test", training->test}};
    Names overrides = call_names(training->overrides);
    Frame *frames = NEW(Frame, COUNT_OF(splits) + 1), *frame = frames;
    for (int i = 0; i < COUNT_OF(splits); i++) {
        if (splits[i].data) {
            Names paths = data_paths(splits[i].data, splits[i].name, frame);
            frame += frame->name != NULL;
            Text list = {0};
            document_add_names(&list, &paths);
            add_override(&overrides, text_format("data.%s", splits[i].name), list.chars);
        }
    }
    if (training->output) {
        Text path = {0};
        document_add_string(&path, training->output);
        add_override(&overrides, "output", path.chars);
    }
    if (training->config && training->config_text) {
        fail(EXIT_INPUT, "give config or config_text, not both; a text may have `extends`");
    }
    Config *config =
        training->config_text
            ? config_from_text(training->config_text, "config", &overrides)
            : config_load(training->config ? file_expand_home(training->config) : NULL, &overrides);
    config->data.import.frames = frames;
    return config;
}

// Each as KEY=VALUE on a line, without those that describe a host.
static char *shared_settings(const Config *config) {
    Names of_host = names_of((const char *[]){"data.cache", "embedding.directory",
                                              "embedding.cache_mb", "embedding.store_mb", NULL});
    Names keys = {0}, values = {0};
    Text lines = {0};
    config_flatten(config, 0, &keys, &values);
    for (int i = 0; i < keys.count; i++) {
        if (names_find(&of_host, keys.items[i]) < 0) {
            text_add(&lines, "%s=%s\n", keys.items[i], values.items[i]);
        }
    }
    return lines.chars;
}

static Names lines_of(char *text) {
    Names lines = {0};
    while (text) {
        names_add(&lines, strsep(&text, "\n"));
    }
    return lines;
}

// The first of these that the others lack, or NULL.
static const char *first_own(const Names *these, const Names *others) {
    for (int i = 0; i < these->count; i++) {
        if (names_find(others, these->items[i]) < 0) {
            return these->items[i];
        }
    }
    return NULL;
}

static void require_same_config(const Comm *comm, const Config *config) {
    char *text = shared_settings(config), *first_text = text_copy(text);
    comm_broadcast_text(comm, &first_text);
    if (!text_equals(text, first_text)) {
        Names own = lines_of(text), first = lines_of(first_text);
        const char *here = first_own(&own, &first), *there = first_own(&first, &own);
        fail(EXIT_INPUT, "all ranks must make the same call, but %s has %s",
             here ? "this one, unlike rank 0," : "rank 0, unlike this one,",
             here    ? here
             : there ? there
                     : "another order of tables");
    }
}

static DlrmRun *create_run(const char *directory) {
    Scope *scope = scope_open();
    DlrmRun *run = NEW(DlrmRun, 1);
    run->directory = text_copy(directory);
    scope_close(scope);
    scope_move(scope, NULL);
    return run;
}

static void read_summary(const Comm *comm, DlrmRun *run) {
    char *path = text_format("%s/summary.json", run->directory), *text = NULL;
    Scope *outer = scope_enter(scope_of(run));
    if (comm->rank == 0) {
        text = file_read(path, SIZE_MAX / 2, &(size_t){0});
    }
    comm_broadcast_text(comm, &text);
    run->summary = text;
    scope_enter(outer);
}

static void train_on_rank(void *context) {
    TrainCall *call = context;
    const Comm *comm = job_ranks();
    CALL_REQUIRE(call->training, "training");
    Config *config = load_config(call->training);
    require_same_config(comm, config);
    run_complete_config(comm, config);
    call->run = create_run(config->output);
    run_control_train(comm, config);
    read_summary(comm, call->run);
}

static void train(void *context) {
    ((TrainCall *)context)->began = true;
    call_on_tick(NULL, NULL);
    job_run_together(train_on_rank, context);
}

DlrmStatus dlrm_train(const DlrmTraining *training, const DlrmOptions *options, DlrmRun **run) {
    DlrmOptions own = options ? *options : (DlrmOptions){0};
    own.message = job_ranks()->rank == 0 ? own.message : NULL;
    TrainCall call = {.training = training};
    DlrmStatus status = call_run(&own, train, &call);
    if (!call.began) { // for its options
        status = dlrm_job_refuse(dlrm_error());
    }
    if (!run || (status != DLRM_OK && status != DLRM_STOPPED)) {
        dlrm_run_free(call.run);
        call.run = NULL;
    }
    if (run) {
        *run = call.run;
    }
    return status;
}

void dlrm_run_free(DlrmRun *run) {
    call_free(run);
}
