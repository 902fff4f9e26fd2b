#include "app/run/progress.h"

#include "app/run/selection.h"
#include "runtime/base/log.h"

const char *const split_names[SPLIT_COUNT] = {"train", "valid", "test"};

// FIELD_MEMBERS is a JSON object, written as text without its braces.
typedef enum FieldKind { FIELD_COUNT, FIELD_NUMBER, FIELD_HASH, FIELD_MEMBERS } FieldKind;

static const struct {
    const char *name;
    FieldKind kind;
    size_t offset;
} fields[] = {
    {"train_fingerprint", FIELD_HASH, offsetof(Progress, fingerprints[SPLIT_TRAIN])},
    {"valid_fingerprint", FIELD_HASH, offsetof(Progress, fingerprints[SPLIT_VALID])},
    {"test_fingerprint", FIELD_HASH, offsetof(Progress, fingerprints[SPLIT_TEST])},
    {"record", FIELD_NUMBER, offsetof(Progress, record)},
    {"rate_scale", FIELD_NUMBER, offsetof(Progress, rate_scale)},
    {"since_record", FIELD_COUNT, offsetof(Progress, since_record)},
    {"since_fall", FIELD_COUNT, offsetof(Progress, since_fall)},
    {"loss_sum", FIELD_NUMBER, offsetof(Progress, loss_sum)},
    {"loss_rows", FIELD_NUMBER, offsetof(Progress, loss_rows)},
    {"lr", FIELD_NUMBER, offsetof(Progress, lr)},
    {"metrics_bytes", FIELD_COUNT, offsetof(Progress, journal_bytes)},
    {"seconds", FIELD_NUMBER, offsetof(Progress, seconds.total)},
    {"seconds_training", FIELD_NUMBER, offsetof(Progress, seconds.training)},
    {"seconds_evaluating", FIELD_NUMBER, offsetof(Progress, seconds.evaluating)},
    {"seconds_saving", FIELD_NUMBER, offsetof(Progress, seconds.saving)},
    {"seconds_waiting", FIELD_NUMBER, offsetof(Progress, seconds.waiting)},
    {"best_step", FIELD_COUNT, offsetof(Progress, best.step)},
    {"best_score", FIELD_NUMBER, offsetof(Progress, best.score)},
    {"best_auc", FIELD_NUMBER, offsetof(Progress, best.auc)},
    {"best_metrics", FIELD_MEMBERS, offsetof(Progress, best.metrics)},
    {"last_step", FIELD_COUNT, offsetof(Progress, last.step)},
    {"last_score", FIELD_NUMBER, offsetof(Progress, last.score)},
    {"last_auc", FIELD_NUMBER, offsetof(Progress, last.auc)},
    {"last_metrics", FIELD_MEMBERS, offsetof(Progress, last.metrics)},
};

Progress progress_start(void) {
    return (Progress){.last = {.step = -1, .score = NAN, .auc = NAN},
                      .best = {.step = -1, .score = NAN, .auc = NAN},
                      .record = NAN,
                      .rate_scale = 1};
}

// Release 0.1.0 wrote neither.
static void read_row_totals(const Manifest *manifest, Progress *progress) {
    const YamlNode *made = node_find(manifest->progress, "rows_made");
    for (int t = 0; !made && t < manifest->tables.count; t++) {
        progress->rows_made += manifest->table_rows[t];
    }
    if (made) {
        progress->rows_made = node_integer(made, 0, INT64_MAX / 2);
        progress->rows_evicted =
            node_integer(node_get(manifest->progress, "rows_evicted"), 0, INT64_MAX / 2);
    }
}

static Json *read_members(const YamlNode *node) {
    AUTO_FREE char *object = text_format("{%s}", node_text(node));
    return json_parse(object, strlen(object));
}

static void add_members(Text *text, Json *map) {
    const char *object = map ? json_line(map) : "{}";
    AUTO_FREE char *members = text_format("%.*s", (int)strlen(object) - 2, object + 1);
    document_add_string(text, members);
}

Progress progress_read(const Manifest *manifest) {
    const YamlNode *due = node_find(manifest->progress, "evaluation_due");
    Progress progress = {.step = manifest->step, .evaluation_due = due && node_bool(due)};
    for (int i = 0; i < COUNT_OF(fields); i++) {
        const YamlNode *node = node_get(manifest->progress, fields[i].name);
        void *field = (char *)&progress + fields[i].offset;
        if (fields[i].kind == FIELD_COUNT) {
            *(int64_t *)field = node_integer(node, -1, INT64_MAX / 2);
        } else if (fields[i].kind == FIELD_NUMBER) {
            *(double *)field = node_number(node);
        } else if (fields[i].kind == FIELD_HASH) {
            *(uint64_t *)field = node_hex(node);
        } else {
            *(Json **)field = read_members(node);
        }
    }
    const YamlNode *sums = node_find(manifest->progress, "task_loss_sums");
    for (int t = 0; sums && sums->kind == NODE_LIST && t < MIN(sums->count, MOST_TASKS); t++) {
        progress.task_loss_sums[progress.task_count++] = node_number(sums->items[t]);
    }
    const YamlNode *scored = node_find(manifest->progress, "scored_rows");
    progress.scored_rows = scored ? read_members(scored) : NULL;
    read_row_totals(manifest, &progress);
    return progress;
}

char *progress_format(const Progress *progress) {
    Text text = {0};
    for (int i = 0; i < COUNT_OF(fields); i++) {
        const void *field = (const char *)progress + fields[i].offset;
        text_add(&text, "  %s: ", fields[i].name);
        if (fields[i].kind == FIELD_COUNT) {
            text_add(&text, "%lld", (long long)*(const int64_t *)field);
        } else if (fields[i].kind == FIELD_NUMBER) {
            document_add_number(&text, *(const double *)field);
        } else if (fields[i].kind == FIELD_HASH) {
            text_add(&text, "\"%016llx\"", (unsigned long long)*(const uint64_t *)field);
        } else {
            add_members(&text, *(Json *const *)field);
        }
        text_add(&text, "\n");
    }
    text_add(&text, "  rows_made: %lld\n  rows_evicted: %lld\n", (long long)progress->rows_made,
             (long long)progress->rows_evicted);
    for (int t = 0; t < progress->task_count; t++) {
        text_add(&text, "%s  - ", t == 0 ? "  task_loss_sums:\n" : "");
        document_add_number(&text, progress->task_loss_sums[t]);
        text_add(&text, "\n");
    }
    if (progress->scored_rows) {
        text_add(&text, "  scored_rows: ");
        add_members(&text, progress->scored_rows);
        text_add(&text, "\n");
    }
    if (progress->evaluation_due) {
        text_add(&text, "  evaluation_due: true\n");
    }
    return text.chars;
}

Json *evaluation_json(int64_t step, Json *metrics) {
    return json_merge(JSON_MAP({"step", json_integer(step)}), metrics, METRICS_DEPTH);
}

void progress_add_data(const Progress *progress, Json *json) {
    Json *fingerprints = json_map();
    for (int split = 0; split < SPLIT_COUNT; split++) {
        if (progress->fingerprints[split]) {
            json_set(fingerprints, split_names[split], json_hash(progress->fingerprints[split]));
        }
    }
    json_set(json, "fingerprints", fingerprints);
    if (progress->scored_rows) {
        json_set(json, "scored_rows", json_merge(json_map(), progress->scored_rows, 2));
    }
}

void progress_add_seconds(const Progress *progress, Json *json) {
    const Seconds *seconds = &progress->seconds;
    JSON_SET(json, {"seconds_training", json_number(seconds->training)},
             {"seconds_waiting", json_number(seconds->waiting)},
             {"seconds_evaluating", json_number(seconds->evaluating)},
             {"seconds_saving", json_number(seconds->saving)});
}

static bool beats(double score, double other) {
    return isnan(other) || score > other;
}

static void judge_plateau(Progress *progress, const OptimizerConfig *optimizer) {
    if (beats(progress->last.score, progress->record)) {
        progress->record = progress->last.score;
        progress->since_record = progress->since_fall = 0;
        return;
    }
    progress->since_record++;
    if (++progress->since_fall >= optimizer->plateau_patience && optimizer->plateau_factor < 1) {
        progress->rate_scale *= optimizer->plateau_factor;
        progress->since_fall = 0;
        log_info("no improvement: the learning rates fall to %g of the config's",
                 progress->rate_scale);
    }
}

void progress_judge(Progress *progress, const Config *config, Json *metrics, bool scheduled) {
    json_free(progress->last.metrics);
    progress->last = (Evaluation){.step = progress->step,
                                  .score = selection_score(config, metrics),
                                  .auc = selection_auc(config, metrics),
                                  .metrics = metrics};
    if (beats(progress->last.score, progress->best.score)) {
        json_free(progress->best.metrics);
        progress->best = progress->last;
        progress->best.metrics = json_merge(json_map(), metrics, METRICS_DEPTH);
    }
    if (scheduled) {
        judge_plateau(progress, &config->optimizer);
    }
}

const char *progress_early_end(const Progress *progress, const Config *config) {
    const TrainConfig *train = &config->train;
    if (progress->last.step != progress->step) {
        return NULL;
    }
    if (train->target_auc > 0 && progress->last.auc >= train->target_auc) {
        return "target_auc";
    }
    return train->patience > 0 && progress->since_record >= train->patience ? "patience" : NULL;
}
