#include "app/inputs/inputs.h"

#include "app/inputs/converted.h"
#include "app/inputs/import_spec.h"
#include "app/inputs/paths.h"
#include "runtime/base/log.h"

typedef struct SplitRows {
    int64_t first, end;
} SplitRows;

// A file does not record which log transform its values had, so only the user can compare the two.
static void warn_of_other_log_transform(const Config *config, const Schema *model,
                                        const Schema *data, const char *name) {
    if (data->dense.count == 0 || data->dense_transformed == model->dense_transformed) {
        return;
    }
    if (data->dense_transformed) {
        log_warning("%s: its dense values are logged already, unlike the training data's; they "
                    "must have been logged as data.dense_transform does",
                    name);
    } else if (config->data.dense_transform != DENSE_NONE) {
        log_warning("%s: its dense values are taken as raw and get data.dense_transform, which "
                    "must be how the training data was logged; if they are logged too, set "
                    "data.dense_transformed=true",
                    name);
    }
}

static Dataset *open_for(const Comm *comm, LabelUse use, const Config *config, const Names *paths,
                         const Schema *columns) {
    Names files = paths_expand(paths);
    ImportSpec spec = import_spec_of(config, columns, use);
    spec.allow_empty = files.count > 1 || use == LABEL_IGNORED;
    Dataset *dataset = converted_open(comm, &files, &spec, config->data.cache);
    if (columns) {
        warn_of_other_log_transform(config, columns, dataset_schema(dataset), paths->items[0]);
    }
    return dataset;
}

Dataset *inputs_open(const Comm *comm, const Config *config, const Names *paths,
                     const Schema *columns) {
    return open_for(comm, LABEL_IF_PRESENT, config, paths, columns);
}

Dataset *inputs_open_unlabelled(const Comm *comm, const Config *config, const Names *paths,
                                const Schema *columns) {
    Dataset *dataset = open_for(comm, LABEL_IGNORED, config, paths, columns);
    if (config->data.import.row_id.count && !dataset_schema(dataset)->has_row_id) {
        log_warning("%s has no row ids; to keep '%s', convert it with data.row_id", paths->items[0],
                    names_join(&config->data.import.row_id, "', '"));
    }
    return dataset;
}

static Dataset *open_labelled(const Comm *comm, const Config *config, const char *key,
                              const Names *paths, const Schema *columns) {
    Dataset *dataset = open_for(comm, LABEL_REQUIRED, config, paths, columns);
    bool labelled = dataset_schema(dataset)->label_count || config_ranks_items(config);
    if (!labelled || dataset_rows(dataset) == 0) {
        fail(EXIT_INPUT, "%s: there are no %s, which %s needs", paths->items[0],
             dataset_rows(dataset) ? "labels" : "rows", key);
    }
    return dataset;
}

static int64_t bound_row(RowBound bound, int64_t rows) {
    return bound.share > 0 ? llround(bound.share * (double)rows) : bound.row;
}

static SplitRows resolve(const char *key, const RowRange *given, int64_t rows) {
    if (!given->given) {
        return (SplitRows){.first = 0, .end = rows};
    }
    SplitRows range = {.first = bound_row(given->first, rows), .end = bound_row(given->end, rows)};
    if (range.end > rows || range.first >= range.end) {
        fail(EXIT_INPUT, "%s asks for the rows from %lld up to %lld, but there are %lld", key,
             (long long)range.first, (long long)range.end, (long long)rows);
    }
    return range;
}

Dataset *inputs_slice(const Dataset *dataset, const RowRange *range, const char *key) {
    SplitRows rows = resolve(key, range, dataset_rows(dataset));
    return dataset_slice(dataset, rows.first, rows.end);
}

// One of the two splits that training does not see.
typedef struct HeldOut {
    const char *key, *rows_key, *fraction_key;
    const Names *paths;
    const RowRange *rows;
    double fraction;
} HeldOut;

// Without data.train_rows, training ends where the first range that is held out begins.
static SplitRows training_range(const Config *config, const HeldOut *splits, int64_t rows) {
    const RowRange *given = &config->data.train_rows;
    SplitRows train = resolve("data.train_rows", given, rows);
    for (const HeldOut *split = splits; split < splits + 2; split++) {
        if (split->paths->count > 0 || !split->rows->given) {
            continue;
        }
        SplitRows held = resolve(split->rows_key, split->rows, rows);
        train.end = given->given ? train.end : MIN(train.end, held.first);
        if (train.end == 0) {
            config_fail(config, split->rows_key,
                        "no rows come before these; choose those to train on with data.train_rows");
        }
        if (held.first < train.end && train.first < held.end) {
            config_fail(config, split->rows_key, "these rows overlap those of data.train_rows");
        }
    }
    return train;
}

// A fraction is of the `total` rows that training had at first, and is cut from the end of `train`.
static Dataset *open_held_out(const Comm *comm, const Config *config, const HeldOut *split,
                              Dataset *all, SplitRows *train, int64_t total) {
    if (split->fraction > 0) {
        int64_t count = llround(split->fraction * (double)total);
        if (count == 0 || count >= train->end - train->first) {
            config_fail(config, split->fraction_key, "of %lld rows, it leaves none to %s",
                        (long long)total, count ? "train on" : "score");
        }
        train->end -= count;
        return dataset_slice(all, train->end, train->end + count);
    }
    if (split->paths->count == 0 && !split->rows->given) {
        return NULL;
    }
    Dataset *own = split->paths->count > 0
                       ? open_labelled(comm, config, split->key, split->paths, dataset_schema(all))
                       : NULL;
    Dataset *slice = inputs_slice(own ? own : all, split->rows, split->rows_key);
    dataset_close(own);
    return slice;
}

Splits inputs_open_splits(const Comm *comm, const Config *config, const Schema *columns) {
    const DataConfig *data = &config->data;
    HeldOut held_out[] = {{"data.test", "data.test_rows", "data.test_fraction", &data->test,
                           &data->test_rows, data->test_fraction},
                          {"data.valid", "data.valid_rows", "data.valid_fraction", &data->valid,
                           &data->valid_rows, data->valid_fraction}};
    Dataset *all = open_labelled(comm, config, "data.train", &data->train, columns);
    for (int t = 0; !columns && t < config->task_count; t++) {
        const Names *classes = &dataset_schema(all)->labels[t].classes;
        if (classes->count == 2 && data->import.labels[t].positive.count == 0) {
            log_info("the label '%s' is class 1; %s can choose '%s'", classes->items[1],
                     config_task_key(&config->tasks[t], "positive").chars, classes->items[0]);
        }
    }
    SplitRows train = training_range(config, held_out, dataset_rows(all));
    int64_t total = train.end - train.first;
    Splits splits = {0};
    splits.test = open_held_out(comm, config, &held_out[0], all, &train, total);
    splits.valid = open_held_out(comm, config, &held_out[1], all, &train, total);
    splits.train = dataset_slice(all, train.first, train.end);
    dataset_close(all);
    if (data->leave_last_out) {
        splits.test = splits.train;
        splits.valid = dataset_without_last(splits.test, 1);
        splits.train = dataset_without_last(splits.test, 2);
    }
    return splits;
}

Transform inputs_fit_transform(const Config *config, Dataset *train) {
    const DataConfig *data = &config->data;
    return transform_fit(train, data->dense_transform, data->standardize, data->buckets);
}
