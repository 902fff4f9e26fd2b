// Evicting a fifth of the Terabyte model's largest tables.
#include "app/cli/bench/terabyte.h"
#include "app/model/training.h"
#include "runtime/base/clock.h"

static ExitStatus run(const Arguments *arguments) {
    Arguments bounded = *arguments;
    int64_t cap = terabyte_max_rows(arguments);
    bounded.overrides = (Names){0};
    names_add(&bounded.overrides,
              text_format("embedding.max_rows=%lld", (long long)(cap - cap / 5)));
    names_add_all(&bounded.overrides, &arguments->overrides);
    Session *session = terabyte_open(&bounded, true).session;
    const Platform *platform = session->model->platform;
    comm_barrier(platform->comm);
    double began = clock_seconds();
    training_evict(session, 0);
    double ms = (clock_seconds() - began) * 1e3;
    RowTotals rows = tables_stats(session->model->tables).rows;
    bench_print(
        platform,
        JSON_MAP(
            {"workload", json_text("evict")}, {"ms", bench_ms(ms)},
            {"rows", json_integer(comm_sum(platform->comm, rows.made))},
            {"evicted", json_integer(comm_sum(platform->comm, rows.evicted))},
            {"store", json_text(config_choice(session->model->config, "embedding.store").chars)},
            {"ranks", json_integer(platform->comm->size)}));
    return EXIT_DONE;
}

const Command bench_evict = {
    .name = "evict",
    .summary = "Evicting rows of the model of `step`",
    .details =
        "It makes all rows, and then times one eviction down to an embedding.max_rows of four\n"
        "fifths of --max-rows. The rows are of one age, so those that go lie scattered. Config\n"
        "keys apply.",
    .options = (const Option[]){BENCH_DEVICE_OPTION, TERABYTE_ROWS_OPTION, {0}},
    .takes_overrides = true,
    .collective = true,
    .run = run,
};
