#include "app/model/scoring.h"
#include "app/run/run.h"
#include "embedding/transfer.h"
#include "runtime/base/clock.h"
#include "runtime/base/files.h"
#include "runtime/base/host_memory.h"
#include "runtime/base/log.h"
#include "runtime/base/memory.h"
#include "runtime/base/partial.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { SUMMARY_VERSION = 1 };

static void add_key(Text *text, const char *name) {
    text_add(text, ",\n  \"%s\": ", name);
}

static void add_number(Text *text, const char *name, double value) {
    add_key(text, name);
    text_add_json_number(text, value);
}

static void add_string(Text *text, const char *name, const char *value) {
    add_key(text, name);
    text_add_json_string(text, value);
}

static void add_evaluation(Text *text, const char *name, int64_t step, const char *members) {
    add_key(text, name);
    text_add(text, "{\"step\": %lld, %s}", (long long)step, members);
}

static void add_identity(Text *text, Run *run) {
    const Platform *platform = run->model->platform;
    const char *early = progress_early_end(&run->progress, run->config);
    if (early) {
        log_info("train.%s ends the run after step %lld", early, (long long)run->progress.step);
    }
    add_number(text, "steps", (double)run->progress.step);
    add_number(text, "samples", (double)run_samples(run));
    add_string(text, "ended_by", early ? early : "steps");
    add_number(text, "ranks", run->comm->size);
    add_string(text, "device", platform->backend->name);
    add_string(text, "device_model", platform->device->info.model);
    add_string(text, "precision", precision_name(platform->precision));
    add_key(text, "digest");
    text_add(text, "\"%016llx\"",
             (unsigned long long)(run_is_saved(run) ? run->digest : checkpoint_digest(run->model)));
    add_key(text, "fingerprints");
    const Dataset *sets[SPLIT_COUNT] = {run->splits.train, run->splits.valid, run->splits.test};
    for (int split = 0; split < SPLIT_COUNT; split++) {
        if (sets[split]) {
            text_add(text, "%s\"%s\": \"%016llx\"", split ? ", " : "{", split_names[split],
                     (unsigned long long)run->progress.fingerprints[split]);
        }
    }
    text_add(text, "}");
}

static void add_tables(Text *text, const Run *run) {
    const Names *names = &run->model->layout.table_names;
    int64_t *rows = NEW(int64_t, names->count);
    add_number(text, "table_rows",
               (double)comm_sum(run->comm, embedding_count_rows(run->model->embedding, rows)));
    comm_all_reduce(run->comm, rows, (size_t)names->count, TYPE_I64, REDUCE_SUM);
    add_key(text, "tables");
    for (int table = 0; table < names->count; table++) {
        text_add(text, "%s", table ? ", " : "{");
        text_add_json_string(text, names->items[table]);
        text_add(text, ": %lld", (long long)rows[table]);
    }
    text_add(text, "}");
    memory_free(rows);
    if (run->config->embedding.store != STORE_DEVICE) {
        EmbeddingStats stats = run_table_stats(run);
        journal_add_cache(text, &stats);
    }
}

// Each is that of the rank which needed most.
static void add_peak_memory(Text *text, const Run *run) {
    const Platform *platform = run->model->platform;
    add_number(text, "peak_memory_bytes", (double)comm_max(run->comm, (int64_t)memory_peak()));
    add_number(text, "peak_device_bytes",
               (double)comm_max(run->comm, (int64_t)platform->device->usage->peak[MEMORY_DEVICE]));
    add_number(text, "peak_pinned_bytes",
               (double)comm_max(run->comm, (int64_t)platform->device->usage->peak[MEMORY_PINNED]));
}

static void add_times(Text *text, const Run *run) {
    const Seconds *seconds = &run->progress.seconds;
    add_number(text, "seconds", clock_seconds() - run->began);
    add_number(text, "seconds_training", seconds->training);
    add_number(text, "seconds_waiting", seconds->waiting);
    add_number(text, "seconds_evaluating", seconds->evaluating);
    add_number(text, "seconds_saving", seconds->saving);
    add_number(text, "samples_per_s",
               seconds->training > 0 ? (double)run_samples(run) / seconds->training : 0);
}

// Puts the best model in the place of the final one, where it can. Returns the model's step.
static int64_t take_best(Run *run) {
    const Config *config = run->config;
    int64_t best = run->progress.best.step;
    if (best < 0 || best == run->progress.step || config->train.checkpoint_every == EVERY_NEVER) {
        return run->progress.step;
    }
    char *path = saves_path(&run->saves, best);
    Failure damage;
    Checkpoint *checkpoint = checkpoint_try(run->comm, path, &damage);
    if (checkpoint) {
        Platform *platform = run->model->platform;
        reader_close(run->reader);
        run->reader = NULL;
        model_destroy(run->model);
        run->model = model_create(platform, config, &checkpoint->manifest->schema,
                                  &checkpoint->manifest->transform, MODEL_SCORE);
        checkpoint_load(checkpoint, run->model, LOAD_WEIGHTS);
    } else {
        log_warning("%s; data.test scores the final model",
                    file_exists(path) ? damage.message : "the best model was not saved");
        best = run->progress.step;
    }
    checkpoint_close(checkpoint);
    memory_free(path);
    return best;
}

static void add_test(Text *text, Run *run) {
    double began = clock_seconds();
    run_allow_stopping(run);
    int64_t step = take_best(run);
    Metrics metrics = scoring_evaluate(run->model, run->splits.test);
    run_may_abandon(run, INFINITY, "");
    Text members = {0};
    metrics_add_json(&members, &metrics, true);
    add_evaluation(text, "test", step, members.chars);
    text_free(&members);
    metrics_free(&metrics);
    run->progress.seconds.evaluating += clock_seconds() - began;
}

void run_summarize(Run *run) {
    const Progress *progress = &run->progress;
    Text text = {0};
    text_add(&text, "{\n  \"version\": %d", SUMMARY_VERSION);
    add_identity(&text, run);
    add_tables(&text, run);
    add_number(&text, "bytes_sent",
               (double)comm_max(run->comm, run->model->platform->comm->bytes_sent));
    if (run->splits.valid) {
        add_evaluation(&text, "valid", progress->last.step, progress->last.members);
        add_evaluation(&text, "best", progress->best.step, progress->best.members);
    }
    if (run->splits.test) {
        add_test(&text, run);
    }
    add_peak_memory(&text, run);
    add_times(&text, run);
    text_add(&text, "\n}\n");
    if (run->comm->rank == 0) {
        char *path = text_format("%s/summary.json", run->config->output);
        journal_sync(run->journal);
        partial_write_whole(path, text.chars, text.length);
        memory_free(path);
    }
    text_free(&text);
}

static YamlNode *load_summary(const char *output) {
    char *path = text_format("%s/summary.json", output);
    YamlNode *summary = document_load_record(path);
    memory_free(path);
    return summary;
}

void run_print_summary(const char *output) {

    YamlNode *summary = load_summary(output);
    Text text = {0};
    for (int i = 0; summary->kind == NODE_MAP && i < summary->count; i++) {
        if (strcmp(summary->keys[i]->text, "tables") != 0) {
            text_add(&text, "%s", i ? ", " : "{");
            text_add_json_string(&text, summary->keys[i]->text);
            text_add(&text, ": ");
            document_add_json(&text, summary->items[i], 0);
        }
    }
    log_progress_end();
    printf("%s}\n", text.chars);
    text_free(&text);
    document_free(summary);
}

typedef struct Ending {
    const char *output;
    int64_t steps;
    bool early;
} Ending;

static void read_ending(void *context) {
    Ending *ending = context;
    YamlNode *summary = load_summary(ending->output);
    ending->steps = node_integer(node_get(summary, "steps"), 0, INT64_MAX);
    ending->early = strcmp(node_text(node_get(summary, "ended_by")), "steps") != 0;
    document_free(summary);
}

// A run that ended early goes on only when the key that ended it has changed.
bool run_is_finished(const Config *config, int64_t steps) {
    if (file_is_absent_in(config->output, "summary.json")) {
        return false;
    }
    Ending ending = {.output = config->output};
    Failure damage;
    char *summary = text_format("%s/summary.json", config->output);
    file_close(file_open_input(summary)); // one that may not be read is not damaged
    memory_free(summary);
    if (!scope_try(read_ending, &ending, &damage)) {
        fail(damage.status, "%s. Remove this file, and the run writes it anew", damage.message);
    }
    bool finished = ending.steps >= steps;
    if (!finished && ending.early) {
        char *path = text_format("%s/config.yaml", config->output);
        Config *earlier = config_load(path, NULL);
        finished = earlier->train.patience == config->train.patience &&
                   earlier->train.target_auc == config->train.target_auc;
        config_free(earlier);
        memory_free(path);
    }
    if (finished) {
        log_info("%s has finished already, after %lld steps", config->output,
                 (long long)ending.steps);
    }
    return finished;
}
