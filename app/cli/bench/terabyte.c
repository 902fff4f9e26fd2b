#include "app/cli/bench/terabyte.h"

#include "data/rows/criteo.h"
#include "runtime/base/clock.h"

static Config *make_config(const Arguments *arguments, bool dcn, const char *usual_optimizer) {
    Names settings = names_of((const char *[]){
        "model.embedding_dim=128", "model.bottom_mlp=[512,256,128]",
        "model.top_mlp=[1024,1024,512,256]", "model.loss=bce", "model.cross_rank=512",
        dcn ? "model.interaction=cross" : "model.interaction=dot", NULL});
    const char *optimizer =
        arguments_choice(arguments, "--optimizer", usual_optimizer, config_words("optimizer.name"));
    bool adaptive = strcmp(optimizer, "sgd") != 0 && strcmp(optimizer, "momentum") != 0;
    int batch = (int)arguments_integer(arguments, "--batch", dcn ? 6912 : 55296, 1, 1 << 18);
    names_add(&settings, text_format("optimizer.name=%s", optimizer));
    names_add(&settings, adaptive ? "optimizer.lr=0.0005" : "optimizer.lr=0.01");
    names_add(&settings,
              text_format("embedding.store=%s", arguments_choice(arguments, "--store", "device",
                                                                 config_words("embedding.store"))));
    names_add(&settings, text_format("train.batch_size=%d", batch));
    names_add_all(&settings, &arguments->overrides);
    return config_load(NULL, &settings);
}

// The cache holds a tenth of the rows, or what the batches in flight may need if that is more.
static void size_cache(Config *config, int ranks, const Schema *schema, int64_t max_rows) {
    Layout layout = layout_make(config, schema, PRECISION_FP32, ranks, MODEL_TRAIN);
    double all = 0, in_flight = 0; // bytes
    for (int column = 0; column < CRITEO_IDS; column++) {
        double table = (double)batches_table_rows(max_rows, column);
        double ids = (double)config->train.batch_size *
                     (schema->bags.count ? criteo_bag_lengths[column] : 1);
        const RowSpec *row = &spec_column_table(&layout.embedding, column)->row;
        int row_bytes = store_row_format(&layout.embedding, row).bytes;
        all += table * row_bytes;
        in_flight += PIPELINE_SLOTS * fmin(ids, table) * row_bytes;
    }
    config->embedding.cache_mb = fmax(all / 10, in_flight) / ranks / (1 << 20);
}

const char *terabyte_model_name(const Arguments *arguments) {
    return arguments_choice(arguments, "--model", "dlrm",
                            names_of((const char *[]){"dlrm", "dcnv2", NULL}));
}

int64_t terabyte_max_rows(const Arguments *arguments) {
    return arguments_integer(arguments, "--max-rows", 10000000, 1, 1000000000);
}

Batches terabyte_open(const Arguments *arguments, bool trains) {
    bool dcn = strcmp(terabyte_model_name(arguments), "dcnv2") == 0;
    int64_t max_rows = terabyte_max_rows(arguments);
    Config *config = make_config(arguments, dcn, dcn && trains ? "adagrad" : "sgd");
    Schema schema = criteo_schema(dcn);
    if (!config_given(config, "embedding.cache_mb")) {
        size_cache(config, arguments->comm->size, &schema, max_rows);
    }
    Platform *platform = platform_open(
        arguments->comm,
        &(PlatformSpec){.device = arguments_text(arguments, "--device", config->train.device),
                        .precision = config->train.precision,
                        .eager = config->train.mode == MODE_EAGER,
                        .always_exchange = arguments_has(arguments, "--exchange")});
    Model *model =
        model_create(platform, config, &schema,
                     &(Transform){.rule = DENSE_NONE, .columns = CRITEO_DENSE}, MODEL_TRAIN);
    Batches batches = {.session = session_open(model), .max_rows = max_rows};
    batches_create_rows(&batches);
    return batches;
}

Rounds rounds_make(const Arguments *arguments, const Platform *platform) {
    int usual = platform->device->info.is_host ? 4 : 20;
    return (Rounds){.batches = (int)arguments_integer(arguments, "--iters", usual, 1, 100000)};
}

bool rounds_mark(Rounds *rounds, int64_t timed) {
    int64_t round = timed / rounds->batches;
    if (timed < 0 || timed % rounds->batches != 0 || round > TIMED_ROUNDS) {
        return false;
    }
    rounds->marks[round] = clock_seconds();
    return true;
}

double rounds_median_ms(const Rounds *rounds) {
    double ms[TIMED_ROUNDS];
    for (int round = 0; round < TIMED_ROUNDS; round++) {
        ms[round] = (rounds->marks[round + 1] - rounds->marks[round]) * 1e3 / rounds->batches;
    }
    return bench_median(ms, TIMED_ROUNDS);
}
