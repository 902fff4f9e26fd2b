#include "app/model/evaluation.h"
#include "app/run/monitor.h"
#include "runtime/base/clock.h"
#include "runtime/base/log.h"
#include "runtime/base/pages.h"

static RangeEnd train_range(Monitor *monitor) {
    Run *run = monitor->run;
    const TrainConfig *train = &run->config->train;
    Progress *progress = &run->progress;
    int64_t last = MIN(run->steps, run_next_due(run, train->checkpoint_every, progress->step));
    if (run->splits.valid) {
        last = MIN(last, run_next_due(run, train->eval_every, progress->step));
    }
    double waited = run->session->input_wait;
    monitor_begin_range(monitor, last);
    int64_t done = progress->step;
    StepRange range = {.first = done,
                       .end = last,
                       .rate_scale = progress->rate_scale,
                       .observe = monitor_observe,
                       .context = monitor};
    RangeEnd end = training_run(run->session, run->reader, &range, &done);
    REQUIRE(done == progress->step);
    progress->seconds.training = monitor_training_seconds(monitor);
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
static const char *stop_reason(const Run *run) {
    return stop_reason_name(
        comm_max(run->comm, run->control->stop_requested(run->control->context)));
}

static bool is_asked_to_stop(void *run) {
    return stop_reason(run) != NULL;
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

// A step that is to be saved is saved first, so that nothing in its evaluation can lose it.
static void evaluate(Monitor *monitor, bool save_due) {
    Run *run = monitor->run;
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

    progress_judge(progress, run->config, metrics, run_is_due(run, run->config->train.eval_every));
    advise_on_trends(run->config, run->trends, progress->step, metrics,
                     !progress_early_end(progress, run->config));
    progress->evaluation_due = false;
    monitor_add_line(monitor, metrics);
    bool new_best = progress->best.step == progress->step &&
                    run->config->train.checkpoint_every != EVERY_AT_END;
    if (run_is_saved(run) || new_best) {
        save(run);
    }
}

// What falls on the end of a range: an evaluation, one line for it and the loss, and a save.
static void finish_range(Monitor *monitor, bool is_last) {
    Run *run = monitor->run;
    const TrainConfig *train = &run->config->train;
    bool save_due = is_last || run_is_due(run, train->checkpoint_every);
    if (run->splits.valid &&
        (is_last || run->progress.evaluation_due || run_is_due(run, train->eval_every))) {
        evaluate(monitor, save_due);
        return;
    }
    if (is_last || run_is_due(run, train->log_every)) {
        monitor_add_line(monitor, NULL);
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
    Monitor monitor = monitor_start(run);
    run->earlier_rows = (RowTotals){.made = progress->rows_made, .evicted = progress->rows_evicted};
    training_evict(run->session, progress->step);
    bool unscored = run->splits.valid ? progress->last.step != progress->step : run->saved_step < 0;
    if (progress->evaluation_due || (is_over(run) && unscored)) {
        finish_range(&monitor, is_over(run));
    }
    while (!is_over(run)) {
        RangeEnd end = train_range(&monitor);
        if (progress->step == monitor.range_end) {
            finish_range(&monitor, progress->step == run->steps);
        } else if (end == RANGE_STORE_FULL) {
            fail_store_full(run);
        }
        const char *reason = stop_reason(run);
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
