#include "app/cli/commands/describe.h"

#include "app/checkpoint/checkpoint.h"
#include "app/checkpoint/locate.h"
#include "app/load/delta.h"
#include "app/outputs/run_files.h"
#include "app/run/train.h"
#include "runtime/base/files.h"

#include <stdio.h>

static void add_model(Json *json, const Manifest *manifest, Type row_type, int64_t bytes) {
    int64_t rows = 0;
    Layout layout = manifest_layout(manifest);
    Json *tables = json_map(), *dims = json_map();
    for (int table = 0; table < layout.table_names.count; table++) {
        json_set(dims, layout.tables[table].name, json_integer(layout.tables[table].dim));
    }
    for (int table = 0; table < manifest->tables.count; table++) {
        json_set(tables, manifest->tables.items[table], json_integer(manifest->table_rows[table]));
        rows += manifest->table_rows[table];
    }
    JSON_SET(json, {"step", json_integer(manifest->step)}, {"digest", json_hash(manifest->digest)},
             {"intact", json_flag(true)}, {"bytes", json_integer(bytes)},
             {"row_type", json_text(row_type_name(row_type))},
             {"embedding_dim", json_integer(manifest->config->model.embedding_dim)},
             {"dense_columns", json_integer(manifest->schema.dense.count)},
             {"table_rows", json_integer(rows)}, {"tables", tables}, {"table_dims", dims});
    const Config *config = manifest->config;
    if (config_has_tasks(config)) {
        Json *losses = json_map();
        for (const Task *task = config->tasks; task < config->tasks + config->task_count; task++) {
            json_set(losses, task->name,
                     json_text(config_word("model.loss", (int)task->loss).chars));
        }
        json_set(json, "tasks", losses);
    }
}

static void add_checkpoint(Json *json, const Checkpoint *checkpoint) {
    const Manifest *manifest = checkpoint->manifest;
    int64_t bytes = 0;
    for (int file = 0; file < manifest->file_count; file++) {
        bytes += manifest->files[file].bytes;
    }
    add_model(json_set(json, "checkpoint", json_text(checkpoint->path)), manifest,
              manifest->config->embedding.row_type, bytes);
}

static void add_export(Json *json, const Exported *exported) {
    add_model(json, exported->manifest, exported->row_type, (int64_t)exported->tensors.size);
}

// Its base, the model that it gives, and the rows that it changes and evicts in each table.
static void add_delta(Json *json, const Delta *delta) {
    json_set(json, "base",
             JSON_MAP({"step", json_integer(delta->base_step)},
                      {"digest", json_hash(delta->base_digest)}));
    add_export(json, &delta->later);
    Layout layout = manifest_layout(delta->later.manifest);
    Json *changed = json_map(), *evicted = json_map();
    for (int t = 0; t < layout.table_names.count; t++) {
        TableChanges changes = delta_table(delta, &layout.tables[t]);
        json_set(changed, layout.tables[t].name, json_integer(changes.rows.count));
        json_set(evicted, layout.tables[t].name, json_integer(changes.evicted_count));
    }
    JSON_SET(json, {"changed", changed}, {"evicted", evicted});
}

static void print_map(const Json *map, int indent) { // NOLINT(misc-no-recursion): five deep
    Names keys = json_keys(map);
    for (int i = 0; i < keys.count; i++) {
        Text key = {0};
        Json *value = json_get(map, keys.items[i]);
        document_add_string(&key, keys.items[i]);
        printf("%*s%s:%s%s\n", indent, "", key.chars, json_is_map(value) ? "" : " ",
               json_is_map(value) ? "" : json_line(value));
        print_map(value, indent + 2);
    }
}

// NULL for anything else.
static const char *kind_at(const char *path) {
    return run_files_mark_a_run(path)                                ? "run"
           : exported_is_at(path)                                    ? "export"
           : delta_is_at(path) && !run_files_mark_a_checkpoint(path) ? "delta"
           : !file_is_absent_in(path, "manifest.yaml")               ? "checkpoint"
                                                                     : NULL;
}

bool describe_model(const char *path, bool as_json) {
    const char *kind = kind_at(path);
    if (!kind) {
        return false;
    }
    bool is_run = text_equals(kind, "run");
    Json *json = JSON_MAP({"kind", json_text(kind)});
    const char *summary = text_format("%s/summary.json", path);
    if (is_run) {
        json_set(json, "finished", json_flag(!file_is_absent(summary)));
    }
    if (is_run && !file_is_absent(summary)) {
        json_set(json, "summary", run_brief_summary(json_load(summary)));
    }
    if (text_equals(kind, "export")) {
        Exported exported = exported_open(path);
        add_export(json, &exported);
    } else if (text_equals(kind, "delta")) {
        Delta delta = delta_open(path);
        add_delta(json, &delta);
    } else if (!is_run || checkpoint_locate_latest(path)) {
        add_checkpoint(json, checkpoint_open(&comm_alone, path, false));
    }
    if (as_json) {
        json_print(json);
    } else {
        print_map(json, 0);
    }
    return true;
}
