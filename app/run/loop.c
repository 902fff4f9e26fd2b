#include "app/model/evaluation.h"
#include "app/model/training.h"
#include "app/run/run.h"
#include "runtime/base/clock.h"
#include "runtime/base/log.h"
#include "runtime/base/pages.h"

typedef struct Loop {
    Run *run;
    int64_t end;                                        // of the range
    double range_began;                                 // on the clock
    double recent_loss, recent_task_losses[MOST_TASKS]; // moving means, for the progress line
    // Training time and samples when this command began to train, and at the last line.
    double first_seconds, line_seconds;
    int64_t first_samples, line_samples;
} Loop;

static int64_t samples_at(const Run *run, int64_t step) {
    return step / run->epoch_steps * dataset_rows(run->splits.train) +
           step % run->epoch_steps * run->config->train.batch_size;
}

int64_t run_samples(const Run *run) {
    return samples_at(run, run->progress.step);
}

// The first step after `step` on which an interval falls.
static int64_t next_due(const Run *run, int64_t interval, int64_t step) {
    int64_t period = interval == EVERY_EPOCH ? run->epoch_steps : interval;
    return period > 0 ? (step / period + 1) * period : INT64_MAX;
}

static bool is_due(const Run *run, int64_t interval) {
    int64_t step = run->progress.step;
    return step > 0 && next_due(run, interval, step - 1) == step;
}

static Json *task_losses(const Run *run) {
    const Progress *progress = &run->progress;
    Json *losses = json_map();
    for (int t = 0; t < progress->task_count; t++) {
        json_set(losses, run->config->tasks[t].name,
                 json_number(progress->task_loss_sums[t] / progress->loss_rows));
    }
    return losses;
}

// The mean loss runs on over a line that train.log_every did not schedule.
static void add_line(Loop *loop, double training_seconds, const EmbeddingStats *stats,
                     Json *valid) {
    Run *run = loop->run;
    Progress *progress = &run->progress;
    int64_t samples = run_samples(run);
    Json *line = JSON_MAP({"step", json_integer(progress->step)},
                          {"epoch", json_number((double)progress->step / (double)run->epoch_steps)},
                          {"samples", json_integer(samples)},
                          {"seconds", json_printed("%.3f", clock_seconds() - run->began)});
    if (progress->loss_rows > 0) {
        JSON_SET(line, {"loss", json_number(progress->loss_sum / progress->loss_rows)},
                 {"lr", json_number(progress->lr)});
    }
    if (progress->loss_rows > 0 && progress->task_count > 0) {
        json_set(line, "task_losses", task_losses(run));
    }
    if (samples > loop->line_samples) {
        json_set(line, "samples_per_s",
                 json_printed("%.0f", (double)(samples - loop->line_samples) /
                                          (training_seconds - loop->line_seconds)));
    }
    run_add_table_stats(run, stats, line);
    if (valid) {
        json_set(line, "valid", metrics_without_curves(valid));
    }
    journal_add(run->journal, line);
    loop->line_samples = samples;
    loop->line_seconds = training_seconds;
    if (is_due(run, run->config->train.log_every)) {
        progress->loss_sum = progress->loss_rows = 0;
        memset(progress->task_loss_sums, 0, sizeof progress->task_loss_sums);
    }
}

static double training_seconds(const Loop *loop) {
    return loop->run->progress.seconds.training + clock_seconds() - loop->range_began;
}

static void show_progress(const Loop *loop) {
    const Run *run = loop->run;
    int64_t samples = run_samples(run);
    double speed =
        (double)(samples - loop->first_samples) / (training_seconds(loop) - loop->first_seconds);
    AUTO(text_free) Text line = {0};
    text_add(&line, "step %lld/%lld  loss %.4f", (long long)run->progress.step,
             (long long)run->steps, loop->recent_loss);
    for (int t = 0, count = run->progress.task_count; t < count; t++) {
        text_add(&line, "%s%s %.4f%s", t ? ", " : " (", run->config->tasks[t].name,
                 loop->recent_task_losses[t], t + 1 < count ? "" : ")");
    }
    metrics_add_glance(&line, run->progress.last.metrics);
    log_progress("%s  %s samples/s  %s left", line.chars, text_count(speed).chars,
                 text_duration((double)(samples_at(run, run->steps) - samples) / speed).chars);
}

// Nothing here is collective.
static bool observe(void *context, const StepReport *report) {
    Loop *loop = context;
    Run *run = loop->run;
    Progress *progress = &run->progress;
    progress->step = report->step;
    progress->loss_sum += report->loss * report->rows;
    progress->loss_rows += report->rows;
    progress->lr = report->lr;
    double kept = isnan(loop->recent_loss) ? 0 : 0.98;
    loop->recent_loss =
        kept > 0 ? kept * loop->recent_loss + (1 - kept) * report->loss : report->loss;
    progress->task_count = config_has_tasks(run->config) ? run->config->task_count : 0;
    for (int t = 0; t < progress->task_count; t++) {
        progress->task_loss_sums[t] += report->task_losses[t] * report->rows;
        loop->recent_task_losses[t] =
            kept * loop->recent_task_losses[t] + (1 - kept) * report->task_losses[t];
    }
    if (report->step < loop->end && is_due(run, run->config->train.log_every)) {
        EmbeddingStats stats = run_guess_table_stats(run);
        stats.rows = report->table_rows ? *report->table_rows : stats.rows;
        add_line(loop, training_seconds(loop), &stats, NULL);
    }
    if (log_progress_due()) {
        show_progress(loop);
    }
    if (run->control->stepped) {
        run->control->stepped(run->control->context,
                              &(RunProgress){.step = report->step,
                                             .steps = run->steps,
                                             .loss = loop->recent_loss,
                                             .valid_step = progress->last.step,
                                             .valid = progress->last.metrics});
    }
    return !run->control->stop_requested(run->control->context);
}

static RangeEnd train_range(Loop *loop) {
    Run *run = loop->run;
    const TrainConfig *train = &run->config->train;
    Progress *progress = &run->progress;
    loop->end = MIN(run->steps, next_due(run, train->checkpoint_every, progress->step));
    if (run->splits.valid) {
        loop->end = MIN(loop->end, next_due(run, train->eval_every, progress->step));
    }
    double waited = run->session->input_wait;
    loop->range_began = clock_seconds();
    int64_t done = progress->step;
    StepRange range = {.first = done,
                       .end = loop->end,
                       .rate_scale = progress->rate_scale,
                       .observe = observe,
                       .context = loop};
    RangeEnd end = training_run(run->session, run->reader, &range, &done);
    REQUIRE(done == progress->step);
    progress->seconds.training = training_seconds(loop);
    progress->seconds.waiting += run->session->input_wait - waited;
    return end;
}

bool run_is_saved(const Run *run) {
    return run->saved_step == run->progress.step;
}

// The lines come before the checkpoint that counts them, and the links after it.
static void save(Run *run) {
    const Config *config = run->config;
    Progress *progress = &run->progress;
    if (config->train.checkpoint_every == EVERY_NEVER) {
        return;
    }
    double began = clock_seconds();
    RowTotals rows = run_table_stats(run).rows;
    progress->rows_made = run->earlier_rows.made + rows.made;
    progress->rows_evicted = run->earlier_rows.evicted + rows.evicted;
    progress->journal_bytes = journal_sync(run->journal);
    progress->seconds.total = began - run->began;
    AUTO_FREE char *path = saves_path(&run->saves, progress->step),
                   *text = progress_format(progress);
    if (run_is_saved(run)) { // it has been evaluated since
        if (run->comm->rank == 0) {
            checkpoint_set_progress(path, text);
        }
    } else {
        run->digest = checkpoint_save(run->model, path, progress->step, text);
    }
    run->saved_step = progress->step;
    saves_tidy(&run->saves, progress->step, progress->best.step, config->train.keep_checkpoints);
    progress->seconds.saving += clock_seconds() - began;
}

static const char *what_is_saved(const Run *run) {
    return run_is_saved(run) ? "The run is saved, and resumes when it is started again"
                             : "Nothing is saved, as train.checkpoint_every is never";
}

void run_allow_stopping(const Run *run) {
    AUTO_FREE char *state =
        text_format("after step %lld. %s", (long long)run->progress.step, what_is_saved(run));
    run_may_abandon(run, STOP_GRACE_SECONDS, state);
}

void run_may_abandon(const Run *run, double grace, const char *state) {
    run->control->may_abandon(run->control->context, grace, state);
}

// Collective. What has asked any rank to stop, or NULL.
static const char *run_stop_reason(const Run *run) {
    return stop_reason_name(
        comm_max(run->comm, run->control->stop_requested(run->control->context)));
}

static bool is_asked_to_stop(void *run) {
    return run_stop_reason(run) != NULL;
}

// Returns NULL if a request to stop cut it short, so that the steps before it can be saved.
static Json *try_to_evaluate(Run *run) {
    double began = clock_seconds();
    bool nothing_to_lose = run_is_saved(run) || run->config->train.checkpoint_every == EVERY_NEVER;
    if (nothing_to_lose) {
        run_allow_stopping(run);
    }
    Json *metrics =
        session_evaluate(run->session, run->splits.valid,
                         &(EvaluationSpec){.should_stop = nothing_to_lose ? NULL : is_asked_to_stop,
                                           .context = run});
    run_may_abandon(run, INFINITY, "");
    run->progress.seconds.evaluating += metrics ? clock_seconds() - began : 0;
    return metrics;
}

static void add_line_at_rest(Loop *loop, Json *valid) {
    EmbeddingStats stats = run_table_stats(loop->run);
    add_line(loop, loop->run->progress.seconds.training, &stats, valid);
}

// A step that is to be saved is saved first, so that nothing in its evaluation can lose it.
static void evaluate(Loop *loop, bool save_due) {
    Run *run = loop->run;
    Progress *progress = &run->progress;
    progress->evaluation_due = true;
    if ((is_asked_to_stop(run) || save_due) && !run_is_saved(run)) {
        save(run);
    }
    Json *metrics = try_to_evaluate(run);
    if (!metrics) {
        save(run);
        metrics = try_to_evaluate(run);
        REQUIRE(metrics);
    }
    AUTO(text_free) Text line = {0};
    text_add(&line, "step %lld/%lld: valid ", (long long)progress->step, (long long)run->steps);
    metrics_add_headline(&line, metrics);
    log_info("%s", line.chars);

    progress_judge(progress, run->config, metrics, is_due(run, run->config->train.eval_every));
    advise_on_trends(run->config, run->trends, progress->step, metrics,
                     !progress_early_end(progress, run->config));
    progress->evaluation_due = false;
    add_line_at_rest(loop, metrics);
    bool new_best = progress->best.step == progress->step &&
                    run->config->train.checkpoint_every != EVERY_AT_END;
    if (run_is_saved(run) || new_best) {
        save(run);
    }
}

// What falls on the end of a range: an evaluation, one line for it and the loss, and a save.
static void finish_range(Loop *loop, bool is_last) {
    Run *run = loop->run;
    const TrainConfig *train = &run->config->train;
    bool save_due = is_last || is_due(run, train->checkpoint_every);
    if (run->splits.valid &&
        (is_last || run->progress.evaluation_due || is_due(run, train->eval_every))) {
        evaluate(loop, save_due);
        return;
    }
    if (is_last || is_due(run, train->log_every)) {
        add_line_at_rest(loop, NULL);
    }
    if (save_due) {
        save(run);
    }
}

__attribute__((noreturn)) static void fail_store_full(Run *run) {
    static const char *const remedies[] = {"set embedding.store to host or disk",
                                           "set embedding.store to disk",
                                           "set embedding.directory to a larger disk"};
    const EmbeddingConfig *embedding = &run->config->embedding;
    EmbeddingStats stats = run_table_stats(run);
    int64_t rows = stats.rows.held;
    if (!run_is_saved(run)) {
        save(run);
    }
    comm_barrier(run->comm);
    if (stats.device_full) {
        fail(
            EXIT_ERROR,
            "the device's memory is full after step %lld, with the cache and the index of %s rows: "
            "lower embedding.cache_mb, or use more ranks. %s",
            (long long)run->progress.step, text_count((double)rows).chars, what_is_saved(run));
    }
    fail(EXIT_ERROR,
         "the %s store is full after step %lld, with %s rows: %s%s%s, or use more ranks. %s",
         config_choice(run->config, "embedding.store").chars, (long long)run->progress.step,
         text_count((double)rows).chars,
         embedding->store_mb > 0 ? "raise embedding.store_mb, " : "",
         pages_most_reserved() < SIZE_MAX ? "raise `ulimit -v`, " : "", remedies[embedding->store],
         what_is_saved(run));
}

static bool is_over(const Run *run) {
    return run->progress.step >= run->steps || progress_early_end(&run->progress, run->config);
}

ExitStatus run_loop(Run *run) {
    const TrainConfig *train = &run->config->train;
    Progress *progress = &run->progress;
    Loop loop = {.run = run, .recent_loss = NAN};
    loop.first_seconds = loop.line_seconds = progress->seconds.training;
    loop.first_samples = loop.line_samples = run_samples(run);
    run->earlier_rows = (RowTotals){.made = progress->rows_made, .evicted = progress->rows_evicted};
    training_evict(run->session, progress->step);
    bool unscored = run->splits.valid ? progress->last.step != progress->step : run->saved_step < 0;
    if (progress->evaluation_due || (is_over(run) && unscored)) {
        finish_range(&loop, is_over(run));
    }
    while (!is_over(run)) {
        RangeEnd end = train_range(&loop);
        if (progress->step == loop.end) {
            finish_range(&loop, progress->step == run->steps);
        } else if (end == RANGE_STORE_FULL) {
            fail_store_full(run);
        }
        const char *reason = run_stop_reason(run);
        if ((reason || is_over(run)) && !run_is_saved(run)) {
            save(run);
        }
        if (reason && !is_over(run)) {
            log_info("stopped by %s after step %lld. %s", reason, (long long)progress->step,
                     what_is_saved(run));
            return EXIT_STOPPED;
        }
    }
    if (train->profile) {
        profile_print(run->session->profile);
    }
    return EXIT_DONE;
}
