#include "app/run/monitor.h"

#include "runtime/base/clock.h"
#include "runtime/base/log.h"

Monitor monitor_start(Run *run) {
    Monitor monitor = {.run = run, .recent_loss = NAN};
    monitor.first_seconds = monitor.line_seconds = run->progress.seconds.training;
    monitor.first_samples = monitor.line_samples = run_samples(run);
    return monitor;
}

void monitor_begin_range(Monitor *monitor, int64_t end) {
    monitor->range_end = end;
    monitor->range_began = clock_seconds();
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
static void add_line(Monitor *monitor, double training_seconds, const EmbeddingStats *stats,
                     Json *valid) {
    Run *run = monitor->run;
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
    if (samples > monitor->line_samples) {
        json_set(line, "samples_per_s",
                 json_printed("%.0f", (double)(samples - monitor->line_samples) /
                                          (training_seconds - monitor->line_seconds)));
    }
    run_add_table_stats(run, stats, line);
    if (valid) {
        json_set(line, "valid", metrics_without_curves(valid));
    }
    journal_add(run->journal, line);
    monitor->line_samples = samples;
    monitor->line_seconds = training_seconds;
    if (run_is_due(run, run->config->train.log_every)) {
        progress->loss_sum = progress->loss_rows = 0;
        memset(progress->task_loss_sums, 0, sizeof progress->task_loss_sums);
    }
}

double monitor_training_seconds(const Monitor *monitor) {
    return monitor->run->progress.seconds.training + clock_seconds() - monitor->range_began;
}

static void show_progress(const Monitor *monitor) {
    const Run *run = monitor->run;
    int64_t samples = run_samples(run);
    double speed = (double)(samples - monitor->first_samples) /
                   (monitor_training_seconds(monitor) - monitor->first_seconds);
    AUTO(text_free) Text line = {0};
    text_add(&line, "step %lld/%lld  loss %.4f", (long long)run->progress.step,
             (long long)run->steps, monitor->recent_loss);
    for (int t = 0, count = run->progress.task_count; t < count; t++) {
        text_add(&line, "%s%s %.4f%s", t ? ", " : " (", run->config->tasks[t].name,
                 monitor->recent_task_losses[t], t + 1 < count ? "" : ")");
    }
    metrics_add_glance(&line, run->progress.last.metrics);
    log_progress("%s  %s samples/s  %s left", line.chars, text_count(speed).chars,
                 text_duration((double)(run_samples_at(run, run->steps) - samples) / speed).chars);
}

bool monitor_observe(void *context, const StepReport *report) {
    Monitor *monitor = context;
    Run *run = monitor->run;
    Progress *progress = &run->progress;
    progress->step = report->step;
    progress->loss_sum += report->loss * report->rows;
    progress->loss_rows += report->rows;
    progress->lr = report->lr;
    double kept = isnan(monitor->recent_loss) ? 0 : 0.98;
    monitor->recent_loss =
        kept > 0 ? kept * monitor->recent_loss + (1 - kept) * report->loss : report->loss;
    progress->task_count = config_has_tasks(run->config) ? run->config->task_count : 0;
    for (int t = 0; t < progress->task_count; t++) {
        progress->task_loss_sums[t] += report->task_losses[t] * report->rows;
        monitor->recent_task_losses[t] =
            kept * monitor->recent_task_losses[t] + (1 - kept) * report->task_losses[t];
    }
    if (report->step < monitor->range_end && run_is_due(run, run->config->train.log_every)) {
        EmbeddingStats stats = run_guess_table_stats(run);
        stats.rows = report->table_rows ? *report->table_rows : stats.rows;
        add_line(monitor, monitor_training_seconds(monitor), &stats, NULL);
    }
    if (log_progress_due()) {
        show_progress(monitor);
    }
    if (run->control->stepped) {
        run->control->stepped(run->control->context,
                              &(RunProgress){.step = report->step,
                                             .steps = run->steps,
                                             .loss = monitor->recent_loss,
                                             .valid_step = progress->last.step,
                                             .valid = progress->last.metrics});
    }
    return !run->control->stop_requested(run->control->context);
}

void monitor_add_line(Monitor *monitor, Json *valid) {
    EmbeddingStats stats = run_table_stats(monitor->run);
    add_line(monitor, monitor->run->progress.seconds.training, &stats, valid);
}
