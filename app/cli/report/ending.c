#include "app/cli/report/ending.h"

#include "app/cli/report/markup.h"
#include "app/cli/report/run_record.h"
#include "app/metrics/metrics.h"
#include "runtime/base/log.h"

#include <stdio.h>

static void print_line(const char *line) {
    Text plain = {0};
    markup_add_plain(&plain, line);
    puts(plain.chars);
}

static void print_metrics(const RunRecord *run, const char *section, const char *title) {
    Json *metrics = run_record_entry(run, NULL, section);
    for (int t = 0; metrics && t < run->config->task_count; t++) {
        const char *task = run->config->tasks[t].name;
        Text figures = {0};
        metrics_add_headline(&figures, metrics_of_task(metrics, task));
        char *step = text_format(" (step %.0f)", json_get_number(metrics, "step"));
        print_line(text_format("  %-13s%s%s%s%s", t ? "" : title, task ? task : "",
                               task ? ": " : "", figures.length ? figures.chars : "no result",
                               t ? "" : step));
    }
}

static void print_loss(const History *history) {
    for (int i = history->count - 1; i >= 0; i--) {
        if (isfinite(history->lines[i][AT_LOSS])) {
            printf("  %-13sloss %.5g (step %.0f)\n", "training", history->lines[i][AT_LOSS],
                   history->lines[i][AT_STEP]);
            return;
        }
    }
}

void ending_print(const char *output) {
    RunRecord run = run_record_load(output);
    log_progress_end();
    if (run.finished) {
        printf("Trained for %.0f steps in %s, at %s samples/s.\n",
               run_record_number(&run, NULL, "steps"),
               text_duration(run_record_number(&run, NULL, "seconds")).chars,
               text_count(run_record_number(&run, NULL, "samples_per_s")).chars);
    } else {
        puts("The run has not finished.");
    }
    print_loss(&run.history);
    bool best_is_last =
        run_record_number(&run, "best", "step") == run_record_number(&run, "valid", "step");
    print_metrics(&run, "valid", "validation");
    if (!best_is_last) {
        print_metrics(&run, "best", "at its best");
    }
    print_metrics(&run, "test", "test");
    if (run.finished && !run_record_entry(&run, NULL, "valid") &&
        !run_record_entry(&run, NULL, "test")) {
        puts("Nothing was scored: data.valid or data.valid_fraction gives validation data.");
    }
    print_line(text_format("All figures are in %s%s%s, and `dlrm report` plots them.", output,
                           text_ends_with(output, "/") ? "" : "/",
                           run.finished ? "summary.json" : "metrics.jsonl"));
}
