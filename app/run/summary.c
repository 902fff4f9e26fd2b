#include "app/model/evaluation.h"
#include "app/model/unseen.h"
#include "app/run/run.h"
#include "runtime/base/clock.h"
#include "runtime/base/files.h"
#include "runtime/base/host_memory.h"
#include "runtime/base/log.h"
#include "runtime/base/partial.h"

#include <unistd.h>

enum { SUMMARY_VERSION = 1 };

static void add_identity(Json *json, Run *run) {
    const Platform *platform = run->model->platform;
    const char *early = progress_early_end(&run->progress, run->config);
    if (early) {
        log_info("train.%s ends the run after step %lld", early, (long long)run->progress.step);
    }
    uint64_t digest = run_is_saved(run) ? run->digest : checkpoint_digest(run->model);
    JSON_SET(json, {"steps", json_integer(run->progress.step)},
             {"samples", json_integer(run_samples(run))},
             {"ended_by", json_text(early ? early : "steps")},
             {"ranks", json_integer(run->comm->size)},
             {"device", json_text(platform->backend->name)},
             {"device_model", json_text(platform->device->info.model)},
             {"precision", json_text(precision_name(platform->precision))},
             {"digest", json_hash(digest)});
    progress_add_data(&run->progress, json);
}

static void add_tables(Json *json, const Run *run) {
    const Names *names = &run->model->layout.table_names;
    int64_t *rows = NEW(int64_t, names->count);
    tables_count_rows(run->model->tables, rows);
    comm_all_reduce(run->comm, rows, (size_t)names->count, TYPE_I64, REDUCE_SUM);
    Json *tables = json_map();
    for (int table = 0; table < names->count; table++) {
        json_set(tables, names->items[table], json_integer(rows[table]));
    }
    EmbeddingStats stats = run_table_stats(run);
    run_add_table_stats(run, &stats, json);
    json_set(json, "tables", tables);
}

// Each peak is that of the rank which needed most.
static void add_costs(Json *json, const Run *run) {
    const size_t *peak = run->model->platform->device->usage->peak;
    const Seconds *seconds = &run->progress.seconds;
    int64_t bytes[] = {(int64_t)memory_peak(), (int64_t)peak[MEMORY_DEVICE],
                       (int64_t)peak[MEMORY_PINNED]};
    comm_all_reduce(run->comm, bytes, COUNT_OF(bytes), TYPE_I64, REDUCE_MAX);
    JSON_SET(json, {"peak_memory_bytes", json_integer(bytes[0])},
             {"peak_device_bytes", json_integer(bytes[1])},
             {"peak_pinned_bytes", json_integer(bytes[2])},
             {"seconds", json_number(clock_seconds() - run->began)});
    progress_add_seconds(&run->progress, json);
    json_set(json, "samples_per_s",
             json_number(seconds->training > 0 ? (double)run_samples(run) / seconds->training : 0));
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
        const Platform *platform = run->model->platform;
        reader_close(run->reader);
        session_close(run->session);
        model_close(run->model);
        run->model = model_create(platform, config, &checkpoint->manifest->schema,
                                  &checkpoint->manifest->transform, MODEL_SCORE);
        checkpoint_load(checkpoint, run->model, LOAD_WEIGHTS);
        run->session = session_open(run->model);
    } else {
        log_warning("%s; data.test scores the final model",
                    file_exists(path) ? damage.message : "the best model was not saved");
        best = run->progress.step;
    }
    checkpoint_close(checkpoint);
    return best;
}

static void add_test(Json *json, Run *run) {
    double began = clock_seconds();
    run_allow_stopping(run);
    int64_t step = take_best(run);
    Json *metrics = session_evaluate(run->session, run->splits.test, &(EvaluationSpec){0});
    const Progress *progress = &run->progress;
    Json *valid = step == progress->best.step ? progress->best.metrics : progress->last.metrics;
    model_expect_unseen(run->model, json_get(valid, "unseen"));
    session_warn_of_unseen(run->session);
    run_may_abandon(run, INFINITY, "");
    json_set(json, "test", evaluation_json(step, metrics));
    run->progress.seconds.evaluating += clock_seconds() - began;
}

static char *summary_path(const char *output) {
    return text_format("%s/summary.json", output);
}

static void advise(const Run *run, const Json *summary) {
    bool validated = run->splits.valid != NULL;
    const char *early = progress_early_end(&run->progress, run->config);
    advise_on_result(run->config,
                     &(RunResult){.steps = run->progress.step,
                                  .epoch_steps = run->epoch_steps,
                                  .split = validated ? "validation" : "test",
                                  .final = json_get(summary, validated ? "valid" : "test"),
                                  .best = json_get(summary, "best"),
                                  .ended_by_patience = early && text_equals(early, "patience")});
}

void run_summarize(Run *run) {
    const Progress *progress = &run->progress;
    Json *json = JSON_MAP({"version", json_integer(SUMMARY_VERSION)});
    add_identity(json, run);
    add_tables(json, run);
    json_set(json, "bytes_sent",
             json_integer(comm_max(run->comm, run->model->platform->comm->bytes_sent)));
    if (run->splits.valid) {
        JSON_SET(json, {"valid", evaluation_json(progress->last.step, progress->last.metrics)},
                 {"best", evaluation_json(progress->best.step, progress->best.metrics)});
    }
    if (run->splits.test) {
        add_test(json, run);
    }
    advise(run, json);
    add_costs(json, run);
    if (run->comm->rank == 0) {
        const char *text = text_format("%s\n", json_lines(json, 1));
        journal_sync(run->journal);
        partial_write_whole(summary_path(run->config->output), text, strlen(text));
    }
}

Json *run_load_summary(const char *output) {
    const char *path = summary_path(output);
    Json *summary = json_load(path);
    if (!(json_get_number(summary, "steps") >= 0)) {
        fail(EXIT_INPUT, "%s: not the summary of a run", path);
    }
    if (json_get_number(summary, "version") > SUMMARY_VERSION) {
        fail(EXIT_INPUT, "%s: its version needs a newer dlrm", path);
    }
    return summary;
}

Json *run_brief_summary(Json *summary) {
    static const char *const sections[] = {"valid", "best", "test"};
    Json *brief = json_merge(json_map(), summary, 1);
    json_remove(brief, "scored_rows");
    for (int i = 0; i < COUNT_OF(sections); i++) {
        Json *tasks = json_get(json_get(summary, sections[i]), "tasks");
        if (json_is_map(tasks)) {
            json_set(json_get(brief, sections[i]), "tasks", json_merge(json_map(), tasks, 1));
        }
    }
    return brief;
}

typedef struct Ending {
    const char *output;
    int64_t steps;
    bool early;
} Ending;

static void read_ending(void *context) {
    Ending *ending = context;
    Json *summary = run_load_summary(ending->output);
    const char *cause = json_as_text(json_get(summary, "ended_by"));
    ending->steps = (int64_t)fmin(json_get_number(summary, "steps"), 0x1p62);
    ending->early = cause && strcmp(cause, "steps") != 0;
}

// A run that ended early goes on only when the key that ended it has changed.
bool run_is_finished(const Config *config, int64_t steps) {
    if (file_is_absent_in(config->output, "summary.json")) {
        return false;
    }
    Ending ending = {.output = config->output};
    Failure damage;
    file_close(
        file_open_input(summary_path(config->output))); // one that may not be read is not damaged

    if (!scope_try(read_ending, &ending, &damage)) {
        fail(damage.status, "%s. Remove this file, and the run writes it anew", damage.message);
    }
    bool finished = ending.steps >= steps;
    if (!finished && ending.early) {
        Config *earlier = config_load(text_format("%s/config.yaml", config->output), NULL);
        finished = earlier->train.patience == config->train.patience &&
                   earlier->train.target_auc == config->train.target_auc;
    }
    if (finished) {
        log_info("%s has finished already, after %lld steps", config->output,
                 (long long)ending.steps);
    }
    return finished;
}
