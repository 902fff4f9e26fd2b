// A run's settings. The table of keys gives each one's name, range, default and meaning. Text that
// was not given is NULL.
#pragma once

#include "app/config/document.h"
#include "data/dataset/transform.h"
#include "data/spec/spec.h"
#include "embedding/ops/spec.h"
#include "mlp/net.h"
#include "optim/schedule.h"
#include "runtime/base/units.h"

// Part of a data set, from `first` up to `end`, each a row number or a share of the rows.
typedef struct RowBound {
    int64_t row;
    double share; // used if above 0
} RowBound;

typedef struct RowRange {
    bool given;
    RowBound first, end;
} RowRange;

typedef struct DataConfig {
    Names train, valid, test;
    double valid_fraction, test_fraction;
    bool leave_last_out;
    RowRange train_rows, valid_rows, test_rows;
    ImportSpec import; // import_spec_of completes it
    Names dense, sparse, bags;
    char *separator; // a character, or its name
    char *cache;
    DenseRule dense_transform;
    bool standardize;
    int buckets;
    double keep_negatives;
} DataConfig;

typedef struct OptimizerKeys {
    OptimizerKind name;
    double lr, eps, momentum, betas[2], weight_decay, l1, l2, beta;
} OptimizerKeys;

// Keys that a table leaves out have the values of the `embedding` section, of model.embedding_dim
// and of optimizer.embedding.
typedef struct TableConfig {
    char *name;
    Names columns; // empty: the column of the table's name
    int dim;
    int64_t min_count, counts_per_row, max_rows, evict_after;
    Pooling pooling;
    OptimizerKeys optimizer;
    Initializer initializer;
    double scale;
    int64_t rows; // 0: unknown
    uint64_t modulus;
    bool has_padding;
    uint64_t padding_id;
} TableConfig;

enum { EXCHANGE_AUTO = TYPE_I8 + 1 };

typedef struct EmbeddingConfig {
    StoreKind store;
    double cache_mb, store_mb;
    char *directory;
    Widths parts; // never empty
    Type row_type;
    int exchange; // a Type, or EXCHANGE_AUTO
    double l2;
    TableConfig defaults; // for columns that no entry of `tables` names
    TableConfig *tables;
    int table_count;
} EmbeddingConfig;

typedef struct OptimizerConfig {
    OptimizerKeys dense, embedding;
    Schedule schedule;
    double clip_norm;      // 0: none
    double plateau_factor; // 1: none
    int plateau_patience;
} OptimizerConfig;

enum { EVERY_AT_END = 0, EVERY_EPOCH = -1, EVERY_NEVER = -2 }; // intervals besides steps

typedef enum Mode { MODE_GRAPH, MODE_EAGER } Mode;

typedef struct Criterion {
    int metric; // 0 is auto; config_choice gives its name
    char *task; // or NULL
} Criterion;

typedef struct TrainConfig {
    int batch_size;
    int64_t epochs, steps; // steps is -1 if not given
    uint64_t seed;
    bool shuffle;
    char *device;
    Precision precision;
    Mode mode;
    char *init;
    bool init_optimizer;
    int64_t eval_every, checkpoint_every, log_every;
    int keep_checkpoints;
    Criterion select_by;
    int patience;               // 0: no early stopping
    double target_auc;          // 0: none
    double time_limit, timeout; // seconds; 0: none
    bool profile;
} TrainConfig;

enum { MOST_TASKS = MOST_LABELS }; // each has a label of its own

typedef struct ConfigOrigins ConfigOrigins;

typedef struct Config {
    DataConfig data;
    ModelSpec model;
    Task task;   // the keys of `model` that say what is predicted
    Task *tasks; // those of `tasks`, or else that one; data.import has their labels
    int task_count;
    EmbeddingConfig embedding;
    OptimizerConfig optimizer;
    TrainConfig train;
    char *output;
    ConfigOrigins *origins;
} Config;

// Reads a file or an installed preset, with what it extends, then applies KEY=VALUE overrides and
// checks the whole. Either argument may be NULL, and no key is required. Every rank reads for
// itself.
Config *config_load(const char *name, const Names *overrides);

// The same for YAML in memory, which messages call `name`.
Config *config_from_text(const char *text, const char *name, const Names *overrides);

// The same from a parsed map, such as a manifest's.
Config *config_from_node(const YamlNode *map, const Names *overrides);

// The network of the config, without its embedded columns. It points into the config.
NetSpec config_net_spec(const Config *config, int dense);

// Whether a file or an override set the dotted key, or any key below it. A written config keeps
// this for the keys without a default, and for data.id_format.
bool config_given(const Config *config, const char *key);

// The file that set a key, or NULL if an override did or nothing.
const char *config_file_of(const Config *config, const char *key);

// The word of a key that has choices.
ShortString config_choice(const Config *config, const char *key);
ShortString config_word(const char *key, int choice); // one of its words
Names config_words(const char *key);

// Refuses a config that leaves out this key, or gives it an empty list.
void config_require(const Config *config, const char *key);

// Fails with status 2 and "FILE:LINE: KEY: cause", from where the key was set.
__attribute__((noreturn, format(printf, 3, 4))) void
config_fail(const Config *config, const char *key, const char *format, ...);

// Adds the resolved config as YAML that loads to the same config, each line indented.
void config_write(const Config *config, Text *text, int indent);

// Every setting, as its dotted key and its value in YAML.
// It leaves out keys with any of the flags `without`, and inner keys that only repeat their
// section.
void config_flatten(const Config *config, unsigned without, Names *keys, Names *values);

// The dotted keys in which the two describe different experiments. Keys that a resume may change,
// such as the device, the store, intervals and the number of steps, are left out.
Names config_differences(const Config *a, const Config *b);

// These warn of keys that were given and have no effect: beside the others; on data with these
// columns; and, of those on the command line, in a command that only reads data.
void config_warn_unused(const Config *config);
void config_warn_unused_by(const Config *config, const Schema *schema);
void config_warn_unread(const Config *config);

// Refuses overrides that would change a trained model, for the commands that load one.
void config_check_scoring_overrides(const Names *overrides);

// The key in which the tasks of two configs differ, so that one's heads do not suit the other; or
// NULL.
const char *config_task_difference(const Config *a, const Config *b);

enum { RANKING_MAX_K = 10000 }; // the most items or classes that are listed for a row

// Whether the model ranks the items that may follow a row's, and so has no label.
static inline bool config_ranks_items(const Config *config) {
    return config->model.name == MODEL_hstu;
}

// Whether model.cross_layers and model.cross_rank count, in a model that has those keys.
static inline bool config_has_cross_layers(const Config *config) {
    return config->model.name != MODEL_dlrm || config->model.interaction == INTERACTION_CROSS;
}

// Whether the config has `tasks`.
static inline bool config_has_tasks(const Config *config) {
    return config->tasks[0].name != NULL;
}

// The number of the task with this name, or -1.
int config_find_task(const Config *config, const char *name);

// The dotted key that gives a task's `label`, `positive`, `loss`, `classes` or `top_k`.
LabelKey config_task_key(const Task *task, const char *leaf);

// Which labels each task can learn from.
LabelRules config_label_rules(const Config *config);
