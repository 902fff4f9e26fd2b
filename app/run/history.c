#include "app/run/history.h"

#include "runtime/base/fail.h"
#include "runtime/base/files.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/log.h"
#include "runtime/base/memory.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct Line {
    const char *text;
    size_t length;
    YamlNode *object;
} Line;

double history_number(const YamlNode *object, const char *key) {
    const YamlNode *node = object && object->kind == NODE_MAP ? node_find(object, key) : NULL;
    if (!node || node->kind != NODE_SCALAR || node->quoted) {
        return NAN;
    }
    char *end = NULL;
    double value = strtod(node->text, &end);
    return *end || !isfinite(value) ? NAN : value;
}

static void parse(void *context) {
    Line *line = context;
    line->object = document_parse_record(line->text, line->length, "metrics.jsonl");
}

bool history_visit_line(const char *text, size_t length, HistoryVisitor visit, void *context) {
    Line line = {.text = text, .length = length};
    Failure failure;
    double step = scope_try(parse, &line, &failure) ? history_number(line.object, "step") : -1;
    bool sound = step >= 0 && step < 0x1p62;
    if (sound) {
        visit(context, line.object);
    }
    document_free(line.object);
    return sound;
}

void history_read(const char *directory, HistoryVisitor visit, void *context) {
    char *path = text_format("%s/metrics.jsonl", directory);
    FILE *file = file_is_absent(path) ? NULL : fopen(path, "re");
    char *text = NULL;
    size_t capacity = 0;
    long number = 0, first_damaged = 0;
    for (ssize_t length;
         file && (length = getline(&text, &capacity, file)) > 0 && text[length - 1] == '\n';) {
        number++;
        if (!history_visit_line(text, (size_t)length, visit, context) && !first_damaged) {
            first_damaged = number;
        }
        heartbeat_tick();
    }
    if (first_damaged) {
        log_warning("%s:%ld: not a line of metrics; such lines are left out", path, first_damaged);
    }
    if (file) {
        fclose(file);
    }
    free(text);
    memory_free(path);
}
