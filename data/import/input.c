#include "data/import/input.h"

#include "data/arrays/watch.h"
#include "data/generated/generator.h"
#include "data/import/format.h"
#include "data/import/join.h"
#include "runtime/base/fail.h"
#include "runtime/base/files.h"
#include "runtime/base/memory.h"

#include <stdlib.h>

static Input *open_input(const char *path, const ImportSpec *spec, bool may_be_unknown) {
    Input *input = NEW(Input, 1);
    Format format = format_detect(path);
    if (format == FORMAT_TEXT || format == FORMAT_PARQUET ||
        (format == FORMAT_HDF5 && printer_is_needed(path, spec, may_be_unknown))) {
        table_open(&input->table, path, format, spec);
        input->unknown = may_be_unknown && !roles_are_known(&input->table.dialect.heading, spec);
        if (!input->unknown) {
            parser_open(&input->parser, &input->table, spec);
            import_record_cell_rules(spec, &input->parser.roles.schema);
        }
        return input;
    }
    Source *source = join_open_source(path, format, spec);
    input->dataset = join_sources(&source, 1, spec);
    if (dataset_rows(input->dataset) == 0 && !spec->allow_empty) {
        fail(EXIT_INPUT, "%s: there are no rows", path);
    }
    return input;
}

Input *input_open(const char *path, const ImportSpec *spec) {
    return open_input(path, spec, false);
}

Input *input_open_any(const char *path, const ImportSpec *spec) {
    return open_input(path, spec, true);
}

void input_close(Input *input) {
    dataset_close(input->dataset);
    parser_close(&input->parser);
    table_close(&input->table);
    memory_free(input);
}

const Schema *input_schema(const Input *input) {
    return input->dataset ? dataset_schema(input->dataset) : &input->parser.roles.schema;
}

Names input_load(Input *input, const RowSink *sink, int threads, ImportReport *report,
                 float **renumber) {
    if (!input->dataset) {
        return text_load(&input->table, &input->parser, sink, threads, report, renumber);
    }
    report->rows = dataset_rows(input->dataset);
    if (sink->writer) {
        writer_expect(sink->writer, report->rows);
    }
    sink_fill_from_dataset(sink, input->dataset, threads);
    *renumber = NULL;
    return names_copy(&dataset_schema(input->dataset)->classes);
}

void input_convert(const char *path, const char *output, const ImportSpec *spec, const char *origin,
                   int threads) {
    bool is_file = !format_is_stream(path) && !generator_is_named(path);
    Watch *watch = is_file ? watch_open(file_open_input(path), path) : NULL;
    Input *input = input_open(path, spec);
    Writer *writer = writer_open(output, input_schema(input));
    ImportReport report = {0};
    float *renumber;
    if (input->dataset && !dataset_has_id_rules(input->dataset)) {
        writer_omit_id_rules(writer);
    }
    Names classes = input_load(input, &(RowSink){.writer = writer}, threads, &report, &renumber);
    if (watch) {
        watch_check(watch, false);
        watch_close(watch);
    }
    if (renumber) {
        writer_relabel(writer, renumber);
    }
    writer_stamp(writer, origin, &report.notes);
    writer_finish(writer, &classes);
    names_free(&classes);
    names_free(&report.notes);
    memory_free(renumber);
    input_close(input);
}
