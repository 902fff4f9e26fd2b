#include "data/import/input.h"

#include "data/arrays/watch.h"
#include "data/generated/generator.h"
#include "data/import/format.h"
#include "data/import/join.h"
#include "data/import/tables.h"
#include "data/write/writer.h"
#include "runtime/base/files.h"

Input *input_open(const char *path, const ImportSpec *spec, bool may_be_unknown) {
    Scope *scope = scope_open();
    Input *input = NEW(Input, 1);
    Format format = format_detect(path);
    if (tables_include(path, format, spec, may_be_unknown)) {
        input->table = tables_open(path, format, spec);
        input->unknown = may_be_unknown && !roles_are_known(&input->table->heading, spec);
        if (!input->unknown) {
            parser_open(&input->parser, input->table, spec);
        }
    } else {
        Source *source = join_open_source(path, format, spec);
        input->dataset = join_sources(&source, 1, spec);
        if (dataset_rows(input->dataset) == 0 && !spec->allow_empty) {
            fail(EXIT_INPUT, "%s: there are no rows", path);
        }
    }
    scope_close(scope);
    return input;
}

void input_close(Input *input) {
    scope_free(scope_of(input));
}

const Schema *input_schema(const Input *input) {
    return input->dataset ? dataset_schema(input->dataset) : &input->parser.roles.schema;
}

ImportReport input_load(Input *input, const RowSink *sink, int threads) {
    if (input->dataset) {
        sink_fill_from_dataset(sink, input->dataset, threads);
        ImportReport report = {.rows = dataset_rows(input->dataset)};
        memcpy(report.labels, dataset_schema(input->dataset)->labels, sizeof report.labels);
        return report;
    }
    ImportReport report = {0};
    Scope *outer = scope_enter(scope_of(input));
    table_load(input->table, &input->parser, sink, threads, &report);
    scope_enter(outer);
    return report;
}

void input_convert(const char *path, const char *output, const ImportSpec *spec, const char *origin,
                   int threads) {
    AUTO_SCOPE;
    bool is_file = !format_is_stream(path) && !generator_is_named(path);
    Watch *watch = is_file ? watch_open(file_open_input(path), path) : NULL;
    Input *input = input_open(path, spec, false);
    Writer *writer = writer_open(output, input_schema(input));
    if (input->dataset && !dataset_has_id_rules(input->dataset)) {
        writer_omit_id_rules(writer);
    }
    RowSink sink = writer_sink(writer);
    ImportReport report = input_load(input, &sink, threads);
    if (watch) {
        watch_check(watch, false);
    }
    if (input->dataset) {
        writer_copy_id_texts(writer, input->dataset);
    }
    writer_stamp(writer, &report, origin);
    writer_finish(writer);
}
