#include "app/advice/data.h"
#include "app/advice/sample.h"
#include "runtime/base/log.h"

// The larger sample is read only if the first one shows a single label, as a rare class makes it.
enum { FIRST_ROWS = 1 << 14, MOST_ROWS = 1 << 22, MOST_BYTES = 1 << 30 };

typedef struct LabelVariety {
    int64_t rows;                 // that were read
    int64_t present[MOST_LABELS]; // of those
    float first[MOST_LABELS];
    bool varies[MOST_LABELS];
    int varying;
} LabelVariety;

// It ends as soon as all labels have been seen to vary.
static LabelVariety scan_labels(Dataset *data, int64_t count) {
    int labels = dataset_schema(data)->label_count;
    AUTO(rows_free) Rows rows = {0};
    LabelVariety scan = {0};
    for (int part = 0; part < SAMPLE_PARTS && scan.varying < labels; part++) {
        sample_read_part(data, count, part, &rows);
        scan.rows += rows.count;
        for (int64_t i = 0; i < rows.count * labels; i++) {
            int l = (int)(i % labels);
            if (scan.varies[l] || isnan(rows.labels[i])) {
                continue;
            }
            scan.first[l] = scan.present[l]++ ? scan.first[l] : rows.labels[i];
            scan.varies[l] = rows.labels[i] != scan.first[l];
            scan.varying += scan.varies[l];
        }
    }
    return scan;
}

static LabelVariety scan_split(Dataset *data) {
    LabelVariety scan = scan_labels(data, FIRST_ROWS);
    bool settled =
        scan.varying == dataset_schema(data)->label_count || scan.rows == dataset_rows(data);
    return settled ? scan : scan_labels(data, sample_size(data, MOST_ROWS, MOST_BYTES));
}

static void add_label(Text *text, const Task *task, const Label *label, float value) {
    if (task->name) {
        text_add(text, " of the task %s", task->name);
    }
    if (task->loss == LOSS_MSE || value != floorf(value)) {
        text_add(text, " have one value, %g", value);
    } else if (value >= 0 && value < (float)label->classes.count) {
        text_add(text, " are of one class, '%s'", label->classes.items[(int)value]);
    } else {
        text_add(text, " are of one class, %g", value);
    }
    const char *column = label->column ? label->column : label->name;
    text_add(text, ", in the column '%s'", column ? column : "label");
}

typedef struct SplitAdvice {
    Dataset *data;
    const char *name, *key;
    bool has_files;
    LabelVariety scan;
} SplitAdvice;

static bool is_of_one_class(const SplitAdvice *split, int label) {
    return split->scan.present[label] > 0 && !split->scan.varies[label];
}

// Whether the file that training and a split were cut from holds another label too.
static bool looks_sorted(const SplitAdvice *train, const SplitAdvice *split, int label) {
    return !split->has_files && split->scan.present[label] > 0 &&
           (train->scan.varies[label] || split->scan.varies[label] ||
            train->scan.first[label] != split->scan.first[label]);
}

// `splits` begins with that for training.
static void warn_of_split(const Task *task, const SplitAdvice *splits, int count, int index) {
    const SplitAdvice *split = &splits[index];
    bool sorted = false;
    for (int other = 1; other < count; other++) {
        sorted |=
            (index == 0 || index == other) && looks_sorted(splits, &splits[other], task->label);
    }
    AUTO(text_free) Text text = {0};
    text_add(&text, "all %lld %s%s rows", (long long)split->scan.present[task->label],
             split->scan.rows < dataset_rows(split->data) ? "sampled " : "", split->name);
    add_label(&text, task, &dataset_schema(split->data)->labels[task->label],
              split->scan.first[task->label]);
    text_add(&text, ", so %s; ",
             index == 0 ? "there is nothing to learn" : "they cannot judge a model");
    if (sorted) {
        text_add(&text, "if data.train is sorted by its label, shuffle it with `dlrm convert "
                        "--shuffle`; else hold out other rows, or more");
    } else if (index > 0) {
        text_add(&text, "give %s rows of other labels too", split->key);
    } else {
        text_add(&text, "check %s, and that data.train has rows of other labels too",
                 config_task_key(task, "label").chars);
    }
    log_warning("%s", text.chars);
}

void advise_on_labels(const Config *config, const Splits *splits) {
    const DataConfig *data = &config->data;
    SplitAdvice all[] = {{splits->train, "training", "data.train"},
                         {splits->valid, "validation", "data.valid", data->valid.count > 0},
                         {splits->test, "test", "data.test", data->test.count > 0}};
    for (int s = 0; s < COUNT_OF(all); s++) {
        all[s].scan = all[s].data ? scan_split(all[s].data) : (LabelVariety){0};
    }
    for (const Task *task = config->tasks; task < config->tasks + config->task_count; task++) {
        for (int s = 0; s < COUNT_OF(all); s++) {
            bool said = s > 0 && is_of_one_class(&all[0], task->label) &&
                        all[s].scan.first[task->label] == all[0].scan.first[task->label];
            if (is_of_one_class(&all[s], task->label) && !said) {
                warn_of_split(task, all, COUNT_OF(all), s);
            }
        }
    }
}
