// What metrics.jsonl and summary.json say of the tables.
#include "app/run/run.h"

EmbeddingStats run_table_stats(const Run *run) {
    EmbeddingStats stats = tables_stats(run->model->tables);
    comm_all_reduce(run->comm, &stats, sizeof stats / sizeof(int64_t), TYPE_I64, REDUCE_SUM);
    return stats;
}

void run_add_table_stats(const Run *run, const EmbeddingStats *stats, Json *json) {
    JSON_SET(json, {"table_rows", json_integer(stats->rows.held)},
             {"rows_made", json_integer(run->earlier_rows.made + stats->rows.made)},
             {"rows_evicted", json_integer(run->earlier_rows.evicted + stats->rows.evicted)});
    if (stats->cache_lookups > 0) {
        json_set(json, "cache_hit_rate",
                 json_number((double)stats->cache_hits / (double)stats->cache_lookups));
    }
    if (run->config->embedding.store != STORE_DEVICE) {
        JSON_SET(json, {"bytes_fetched", json_integer(stats->bytes_fetched)},
                 {"bytes_written_back", json_integer(stats->bytes_written_back)});
    }
}

// Keys are spread evenly, so one rank's totals stand for the others'.
EmbeddingStats run_guess_table_stats(const Run *run) {
    EmbeddingStats stats = tables_stats(run->model->tables);
    int ranks = run->comm->size;
    stats.rows.held *= ranks;
    stats.rows.made *= ranks;
    stats.rows.evicted *= ranks;
    stats.bytes_fetched *= ranks;
    stats.bytes_written_back *= ranks;
    return stats;
}
