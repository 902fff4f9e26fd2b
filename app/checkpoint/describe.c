#include "app/checkpoint/describe.h"

#include "app/checkpoint/checkpoint.h"
#include "app/checkpoint/locate.h"
#include "app/outputs/run_files.h"
#include "runtime/base/files.h"
#include "runtime/base/memory.h"

#include <stdio.h>
#include <stdlib.h>

static void add_checkpoint(Text *text, const Checkpoint *checkpoint) {
    const Manifest *manifest = checkpoint->manifest;
    int64_t bytes = 0, rows = 0;
    for (int file = 0; file < manifest->file_count; file++) {
        bytes += manifest->files[file].bytes;
    }
    Text tables = {0};
    text_add(&tables, "{");
    for (int table = 0; table < manifest->tables.count; table++) {
        text_add(&tables, "%s", table ? ", " : "");
        text_add_json_string(&tables, manifest->tables.items[table]);
        text_add(&tables, ": %lld", (long long)manifest->table_rows[table]);
        rows += manifest->table_rows[table];
    }
    text_add(text, ", \"checkpoint\": ");
    text_add_json_string(text, checkpoint->path);
    text_add(text,
             ", \"step\": %lld, \"digest\": \"%016llx\", \"intact\": true, \"bytes\": %lld, "
             "\"embedding_dim\": %d, \"dense_columns\": %d, \"table_rows\": %lld, \"tables\": %s}",
             (long long)manifest->step, (unsigned long long)manifest->digest, (long long)bytes,
             manifest->config->model.embedding_dim, manifest->schema.dense.count, (long long)rows,
             tables.chars);
    text_free(&tables);
}

static void add_run(Text *text, const char *path) {
    char *summary = text_format("%s/summary.json", path);
    bool finished = !file_is_absent(summary);
    text_add(text, ", \"finished\": %s", finished ? "true" : "false");
    if (finished) {
        YamlNode *root = document_load_record(summary);
        text_add(text, ", \"summary\": ");
        document_add_json(text, root, 1);
        document_free(root);
    }
    memory_free(summary);
}

static void print_map(const YamlNode *map, int indent) { // NOLINT(misc-no-recursion): three deep
    for (int i = 0; i < map->count; i++) {
        Text line = {0};
        const YamlNode *value = map->items[i];
        document_add_string(&line, map->keys[i]->text);
        text_add(&line, ":%s", value->kind == NODE_MAP ? "" : " ");
        if (value->kind != NODE_MAP) {
            document_add_json(&line, value, 0);
        }
        printf("%*s%s\n", indent, "", line.chars);
        text_free(&line);
        if (value->kind == NODE_MAP) {
            print_map(value, indent + 2);
        }
    }
}

bool checkpoint_describe(const char *path, bool json) {
    bool is_run = run_files_mark_a_run(path);
    if (!is_run && file_is_absent_in(path, "manifest.yaml")) {
        return false;
    }
    Text text = {0};
    text_add(&text, "{\"kind\": \"%s\"", is_run ? "run" : "checkpoint");
    if (is_run) {
        add_run(&text, path);
    }
    char *latest = is_run ? checkpoint_locate_latest(path) : NULL;
    if (!is_run || latest) {
        Checkpoint *checkpoint = checkpoint_open(&comm_alone, path, false);
        add_checkpoint(&text, checkpoint);
        checkpoint_close(checkpoint);
    }
    memory_free(latest);
    text_add(&text, "}");
    if (json) {
        printf("%s\n", text.chars);
    } else {
        YamlNode *root = document_parse_record(text.chars, text.length, path);
        print_map(root, 0);
        document_free(root);
    }
    text_free(&text);
    return true;
}
