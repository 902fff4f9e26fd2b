#include "app/model/evaluation.h"

#include "app/model/item_queries.h"
#include "app/model/unseen.h"
#include "app/task/evaluator.h"
#include "app/task/sliced.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/log.h"

void model_check_labels(const Model *model, const Schema *data, const char *name) {
    const Config *config = model->config;
    if (config_ranks_items(model->config)) {
        return;
    }
    AUTO_SCOPE;
    Names absent = {0};
    for (int t = 0; t < data->label_count; t++) {
        if (data->labels[t].absent && config->tasks[t].name) {
            names_add(&absent, config->tasks[t].name);
        }
    }
    if (absent.count == data->label_count) {
        fail(EXIT_INPUT, "%s: the data has no labels%s; `dlrm predict` scores it without", name,
             config_has_tasks(config)               ? " of the model's tasks"
             : config->data.import.labels[0].column ? ""
                                                    : " (data.label=COLUMN names their column)");
    }
    if (absent.count > 0) {
        log_warning("%s has no labels for these tasks, which have no metrics: %s", name,
                    names_join(&absent, ", "));
    }
}

typedef struct EvaluationPass {
    const EvaluationSpec *asked;
    const Comm *comm;
    Evaluator all;
    SlicedScores *sliced;  // or NULL
    int64_t done;          // rows, over all ranks
    int rows, global_rows; // of the latest batch
} EvaluationPass;

static bool should_stop(const EvaluationSpec *asked) {
    return asked->should_stop && asked->should_stop(asked->context);
}

static bool add_scores(void *context, const Batch *batch, const Scores *scores) {
    EvaluationPass *pass = context;
    evaluator_add(&pass->all, &batch->rows, scores);
    if (pass->sliced) {
        int64_t first =
            pass->done + share_begin(batch->global_rows, pass->comm->rank, pass->comm->size);
        sliced_add(pass->sliced, &batch->rows, scores, pass->asked->slices->of_row + first);
    }
    pass->done += batch->global_rows;
    pass->rows = (int)batch->rows.count;
    pass->global_rows = batch->global_rows;
    return !should_stop(pass->asked);
}

static void warn_of_dead_model(const Session *session, const EvaluationPass *pass) {
    bool constant = false;
    for (int t = 0; t < pass->all.task_count; t++) {
        const char *task = pass->all.tasks[t].name;
        if (pass->all.constant[t]) {
            log_warning("the model gives every row the same prediction%s%s", task ? " for " : "",
                        task ? task : "");
            constant = true;
        }
    }
    // A few rows may leave a live layer silent.
    const char *dead =
        constant || pass->global_rows >= 32 ? net_dead_layer(&session->net, pass->rows) : NULL;
    if (dead) {
        log_warning(
            "all units of the layer %s are dead; lower optimizer.lr, or set optimizer.warmup_steps",
            dead);
    }
}

static Json *add_slices(Json *metrics, const EvaluationPass *pass) {
    const Names *values = &pass->asked->slices->values;
    Json *slices = json_map();
    for (int slice = 0; slice < values->count; slice++) {
        if (should_stop(pass->asked)) {
            return NULL;
        }
        json_set(slices, values->items[slice], sliced_metrics(pass->sliced, slice));
        heartbeat_tick();
    }
    return json_set(metrics, "slices", slices);
}

static Json *evaluate_tasks(Session *session, Dataset *data, const EvaluationSpec *asked) {
    const Platform *platform = session->model->platform;
    const Config *config = session->model->config;
    REQUIRE(dataset_schema(data)->label_count == config->task_count);
    Scope *scope = scope_open();
    EvaluationPass pass = {.asked = asked,
                           .comm = platform->comm,
                           .all = evaluator_create(platform, config->tasks, config->task_count)};
    if (asked->slices) {
        pass.sliced = sliced_create(platform->comm, config->tasks, dataset_schema(data),
                                    asked->slices->values.count);
    }
    Json *all = session_score_all(session, data, true, add_scores, &pass)
                    ? evaluator_finish(&pass.all)
                    : NULL;
    if (all && !asked->quiet) {
        warn_of_dead_model(session, &pass);
    }
    scope_close(scope);
    // The copy outlives the scope.
    Json *metrics = !all                    ? NULL
                    : asked->without_curves ? metrics_without_curves(all)
                                            : json_merge(json_map(), all, METRICS_DEPTH);
    if (metrics && pass.sliced) {
        metrics = add_slices(metrics, &pass);
    }
    scope_free(scope);
    return metrics;
}

Json *session_evaluate(Session *session, Dataset *data, const EvaluationSpec *evaluation) {
    Json *metrics = config_ranks_items(session->model->config)
                        ? item_queries_evaluate(session, data, evaluation)
                        : evaluate_tasks(session, data, evaluation);
    return metrics ? json_set(metrics, "unseen", session_unseen_shares(session)) : NULL;
}
