#include "app/advice/results.h"

#include "app/metrics/metrics.h"
#include "runtime/base/log.h"

enum { LEAST_RISES = 3, FEWEST_STEPS = 5, ENOUGH_STEPS = 100 };

static char *name_task(const Task *task) {
    return task->name ? text_format(" of the task %s", task->name) : text_copy("");
}

static void follow(LossTrend *trend, int64_t step, double loss, double auc) {
    bool first = trend->evaluations++ == 0;
    if (first || loss < trend->least) {
        trend->least = trend->peak = loss;
        trend->least_step = step;
        trend->rises = 0;
    } else if (loss > trend->peak) {
        trend->peak = loss;
        trend->rises++;
    }
    bool better = first || auc > trend->best_auc;
    trend->best_auc = better ? auc : trend->best_auc;
    trend->since_best_auc = better ? 0 : trend->since_best_auc + 1;
}

// A loss near 0 rises by a large factor without harm, so that of a constant prediction counts too.
static bool has_risen_much(const LossTrend *trend, const Json *metrics) {
    double constant = trend->peak / json_get_number(metrics, "normalized_entropy");
    return trend->peak - trend->least > 0.05 * fmax(trend->least, constant / 2);
}

// A model that grows surer can gain in AUC while its log loss rises, and recipes that choose by AUC
// go on for that. It is sound unless its loss is well above that of a constant prediction.
static bool still_ranks_well(const LossTrend *trend, const Json *metrics) {
    double entropy = json_get_number(metrics, "normalized_entropy");
    bool gains = trend->since_best_auc < LEAST_RISES && entropy < 1.2;
    bool holds = json_get_number(metrics, "auc") > trend->best_auc - 0.005 && entropy < 1 &&
                 trend->peak < 1.5 * trend->least;
    return gains || holds;
}

static void warn_of_rise(const Config *config, const Task *task, const LossTrend *trend) {
    AUTO_FREE char *whose = name_task(task);
    log_warning("the validation loss%s keeps rising, from %s %.5g at step %lld to %.5g: the model "
                "overfits, or the rate is too high. %s, raise embedding.min_count or embedding.l2, "
                "or lower optimizer.lr",
                whose, task->loss == LOSS_MSE ? "an RMSE of" : "a log loss of", trend->least,
                (long long)trend->least_step, trend->peak,
                config->train.patience > 0 ? "Lower train.patience" : "Set train.patience");
}

void advise_on_trends(const Config *config, LossTrend *trends, int64_t step, Json *metrics,
                      bool warn) {
    for (int t = 0; t < config->task_count; t++) {
        const Task *task = &config->tasks[t];
        const Json *own = metrics_of_task(metrics, task->name);
        LossTrend *trend = &trends[t];
        double loss = json_get_number(own, task->loss == LOSS_MSE ? "rmse" : "log_loss");
        if (isnan(loss) || trend->noticed) {
            continue;
        }
        follow(trend, step, loss, json_get_number(own, "auc"));
        trend->noticed = trend->rises >= LEAST_RISES && loss == trend->peak &&
                         has_risen_much(trend, own) && !still_ranks_well(trend, own);
        if (trend->noticed && warn) {
            warn_of_rise(config, task, trend);
        }
    }
}

// Within two standard errors of 0.5, or below. Too few rows tell nothing either way.
static bool is_like_chance(const Json *metrics) {
    double error = json_get_number(metrics, "auc_standard_error");
    return error < 0.065 &&
           json_get_number(metrics, "auc") < 0.5 + fmin(fmax(2 * error, 0.02), 0.08);
}

static bool is_clearly_better(const Json *metrics) {
    return json_get_number(metrics, "auc") >
           0.5 + fmax(3 * json_get_number(metrics, "auc_standard_error"), 0.02);
}

// A trial of a few steps is not expected to have learnt anything.
static bool has_had_time(const Config *config, const RunResult *result) {
    return result->steps >= MAX(MIN(result->epoch_steps, ENOUGH_STEPS), FEWEST_STEPS) &&
           result->steps >= config->optimizer.schedule.warmup_steps / 10;
}

void advise_on_result(const Config *config, const RunResult *result) {
    for (int t = 0; has_had_time(config, result) && t < config->task_count; t++) {
        const Task *task = &config->tasks[t];
        const Json *final = metrics_of_task(result->final, task->name);
        const Json *best = metrics_of_task(result->best, task->name);
        if (!is_like_chance(final) || (is_clearly_better(best) && result->ended_by_patience)) {
            continue;
        }
        AUTO_FREE char *whose = name_task(task);
        AUTO_FREE char *remedy =
            is_clearly_better(best)
                ? text_format(
                      "the best model has %.3f, so lower optimizer.lr or set train.patience",
                      json_get_number(best, "auc"))
                : text_format("check that %s belongs to its rows, that the columns say something "
                              "about it in these rows too, and optimizer.lr",
                              config_task_key(task, "label").chars);
        log_warning("the final %s AUC%s is %.3f, no better than the 0.5 of chance; %s",
                    result->split, whose, json_get_number(final, "auc"), remedy);
    }
}
