#include "app/cli/commands/scores_file.h"

#include "app/inputs/paths.h"
#include "app/outputs/replace.h"
#include "data/import/format.h"

#include <ctype.h>
#include <stdlib.h>

// Cuts the next line off *rest. A quoted row id may span several.
static char *next_record(char **rest) {
    char *record = *rest, *end = record;
    for (bool quoted = false; *end && (quoted || *end != '\n'); end++) {
        quoted ^= *end == '"';
    }
    *rest = *end ? end + 1 : NULL;
    *end = '\0';
    return record;
}

// These columns, after those of a row id, which has up to `id_columns`.
static bool is_header(const char *line, const char *columns, int id_columns) {
    for (bool quoted = false; !text_equals(line, columns); line++) {
        for (; *line && (quoted || *line != ','); line++) {
            quoted ^= *line == '"';
        }
        if (!*line || id_columns-- == 0) {
            return false;
        }
    }
    return true;
}

// From the first digit that is not 0 to the last.
static int significant_digits(const char *number) {
    int count = 0, digits = 0;
    for (; *number && *number != 'e'; number++) {
        count += isdigit((unsigned char)*number) && (count > 0 || *number != '0');
        digits = *number >= '1' && *number <= '9' ? count : digits;
    }
    return digits;
}

// Other programs use the same header, but hardly the same number of digits. Users' own data may
// well have a `value` or a `NAME_probability`, so only this model's columns count besides a plain
// classifier's, and a value must be a float.
static bool is_scores_file(const char *path, const void *output) {
    const ScoresFile *own = output;
    enum { LEAST_DIGITS = 7 };
    Text start = file_read_start(path, 1 << 16);
    char *rest = start.chars;
    const char *header = next_record(&rest);
    bool plain = is_header(header, "probability", own->id_columns) ||
                 is_header(header, "class,probability", own->id_columns);
    bool ours = plain || is_header(header, own->columns, own->id_columns), has_long = false,
         only_certain = plain;
    for (char *line; ours && rest && (line = next_record(&rest)) && rest;) {
        char *cell = strrchr(line, ',') ? strrchr(line, ',') + 1 : line, again[32];
        double value = text_ends_with(header, "value") ? strtof(cell, NULL) : strtod(cell, NULL);
        snprintf(again, sizeof again, SCORE_FORMAT, value);
        ours = strcmp(again, cell) == 0;
        has_long |= significant_digits(cell) >= LEAST_DIGITS + !plain;
        only_certain &= value == 0 || value == 0.5 || value == 1;
    }
    return ours && (has_long || only_certain);
}

static char *check_replaceable(const ScoresFile *output, const InputIds *inputs) {
    OutputKind scores = {
        .name = "a file of scores", .recognise = is_scores_file, .context = output};
    return output_check(output->path, &scores, inputs);
}

// Scores can be another model's labels.
static void refuse_models_data(const char *path, const DataConfig *data) {
    const Names *splits[] = {&data->train, &data->valid, &data->test};
    for (int split = 0; split < COUNT_OF(splits); split++) {
        for (int i = 0; i < splits[split]->count; i++) {
            if (file_is_same(splits[split]->items[i], path)) {
                fail(EXIT_INPUT,
                     "%s: the model's run reads this file; give the output another name", path);
            }
        }
    }
}

ScoresFile scores_file_open(const char *path, const Config *config, const Names *columns,
                            const Names *inputs) {
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0) {
        return (ScoresFile){.path = "standard output", .file = stdout};
    }
    ScoresFile output = {
        .path = path, .columns = names_join(columns, ","), .id_columns = INT32_MAX};
    if (format_is_stream(path)) {
        output.file = fopen(path, "we");
    } else {
        AUTO(names_free) Names files = file_exists(path) ? paths_expand(inputs) : (Names){0};
        InputIds ids = input_ids_of(&files);
        AUTO_FREE char *target = check_replaceable(&output, &ids);
        refuse_models_data(path, &config->data);
        partial_sweep_one(target);
        output.partial = partial_file(target);
        output.file = fopen(output.partial.path, "r+e");
    }
    if (!output.file) {
        file_fail_to_write(path);
    }
    return output;
}

void scores_file_set_id_columns(ScoresFile *output, int count) {
    output->id_columns = MAX(count, 1);
    if (output->partial.path) {
        check_replaceable(output, &(InputIds){0});
    }
}

void scores_file_close(ScoresFile *output) {
    if (output->file && output->file != stdout && fclose(output->file) != 0) {
        file_fail_to_write(output->path);
    }
    if (output->partial.path) {
        partial_commit(&output->partial);
    }
}
