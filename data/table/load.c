#include "data/table/load.h"

#include "runtime/base/log.h"
#include "runtime/base/ordered_pipeline.h"
#include "runtime/base/units.h"

enum { ROWS_OF_A_STREAM = 1 << 22 }; // a guess, where the size is unknown

typedef struct LoadJob {
    Table *table;
    TableParser *parser;
    const RowSink *sink;
    ImportReport *report;
    Scope *scope;                   // of the report
    int64_t lines;                  // before the next piece
    LabelsSeen labels[MOST_LABELS]; // with the file's line numbers
    bool swallowed;
} LoadJob;

typedef struct LoadPiece {
    ParsedPiece parsed;
    PackedRows packed;
    double share;
    max_align_t input[]; // the table's own piece
} LoadPiece;

static bool begin(void *context, void *memory) {
    Table *table = ((LoadJob *)context)->table;
    LoadPiece *piece = memory;
    return table->kind->next(table, piece->input, &piece->share);
}

static bool refill(void *context) {
    Table *table = ((LoadJob *)context)->table;
    return table->kind->refill && table->kind->refill(table);
}

static void work(void *context, void *memory) {
    LoadJob *job = context;
    LoadPiece *piece = memory;
    job->table->kind->parse(job->parser, piece->input, &piece->parsed);
    job->sink->pack(job->sink->context, &piece->parsed.rows, &piece->packed);
}

static void count_bad_rows(LoadJob *job, const ParsedPiece *parsed) {
    int64_t allowed = job->parser->spec->max_bad_rows, before = job->report->bad_rows;
    job->report->bad_rows += parsed->bad_rows;
    job->report->skipped += line_mark(job->lines) * parsed->skipped;
    for (int i = 0; i < parsed->faults.count; i++) {
        AUTO_FREE char *place = table_locate(job->table, job->lines + parsed->bad_lines[i]);
        bool last = i + 1 == parsed->faults.count;
        if (allowed == 0) {
            fail(EXIT_INPUT, "%s: %s%s", place, parsed->faults.items[i],
                 parsed->class_is_bad ? "" : " (data.max_bad_rows allows skipping rows)");
        }
        if (before + i >= allowed || (last && job->report->bad_rows > allowed)) {
            fail(EXIT_INPUT, "%s: %s; that makes more bad rows than the %lld of data.max_bad_rows",
                 place, parsed->faults.items[i], (long long)allowed);
        }
        if (before + i < MOST_LISTED_ROWS) {
            import_note(job->report, "%s: skipped: %s", place, parsed->faults.items[i]);
        }
    }
}

static void note_swallowed_rows(LoadJob *job, const ParsedPiece *parsed) {
    if (parsed->swallowed && !job->swallowed) {
        job->swallowed = true;
        import_note(job->report,
                    "%s: a quoted cell takes in lines that look like rows; if quotes are ordinary "
                    "characters in this file, set data.quotes=none, and if not, double",
                    table_locate(job->table, job->lines + parsed->swallowed));
    }
}

static void note_first(int64_t *line, int64_t in_piece, int64_t before) {
    *line = *line || !in_piece ? *line : before + in_piece;
}

static void check_labels(LoadJob *job, int label, const LabelsSeen *piece) {
    LabelsSeen *seen = &job->labels[label];
    note_first(&seen->zero, piece->zero, job->lines);
    note_first(&seen->one, piece->one, job->lines);
    note_first(&seen->minus_one, piece->minus_one, job->lines);
    if (seen->zero && seen->minus_one) {
        fail(EXIT_INPUT,
             "%s: the label is -1, but at line %lld it is 0; labels are 0 and 1, or -1 and 1. To "
             "count all but one value as class 0, set %s; to keep all three apart, %s=mse%s",
             table_locate(job->table, seen->minus_one), (long long)seen->zero,
             label_rule_key(job->parser->labels[label].spec.rule, "positive").chars,
             label_rule_key(job->parser->labels[label].spec.rule, "loss").chars,
             job->parser->labels[label].spec.name ? "; where -1 means no label, data.missing=-1"
                                                  : "");
    }
}

static void finish(void *context, void *memory) {
    LoadJob *job = context;
    LoadPiece *piece = memory;
    const Rows *rows = &piece->parsed.rows;
    double share = piece->share;
    if (piece->parsed.fatal) {
        fail(EXIT_INPUT, "%s: %s", table_locate(job->table, job->lines + 1), piece->parsed.fatal);
    }
    Scope *outer = scope_enter(job->scope);
    count_bad_rows(job, &piece->parsed);
    note_swallowed_rows(job, &piece->parsed);
    if (job->report->id_texts) {
        id_texts_add_all(job->report->id_texts, &piece->parsed.id_texts);
    }
    scope_enter(outer);
    for (int l = 0; l < job->parser->roles.schema.label_count; l++) {
        check_labels(job, l, &piece->parsed.labels[l]);
    }
    if (job->report->rows == 0) {
        job->sink->expect(job->sink->context,
                          share > 0 ? llround((double)rows->count / share) : ROWS_OF_A_STREAM);
    }
    sink_put(job->sink, rows, &piece->packed);
    job->lines += piece->parsed.lines;
    job->report->rows += rows->count;
    if (log_progress_due()) {
        log_progress(share > 0 ? "%s: %s rows, %.0f%%" : "%s: %s rows", job->table->name,
                     text_count((double)job->report->rows).chars, 100 * share);
    }
}

void table_load(Table *table, TableParser *parser, const RowSink *sink, int threads,
                ImportReport *report) {
    LoadJob job = {.table = table,
                   .parser = parser,
                   .sink = sink,
                   .report = report,
                   .scope = scope_current(),
                   .lines = table->first_line - 1};
    size_t input_bytes = (size_t)divide_up((int64_t)table->kind->piece_bytes, sizeof(max_align_t)) *
                         sizeof(max_align_t);
    OrderedPipeline pipeline = {.context = &job,
                                .piece_bytes = sizeof(LoadPiece) + input_bytes,
                                .begin = begin,
                                .work = work,
                                .finish = finish,
                                .refill = refill};
    report->id_texts = parser->spec->keeps_id_texts ? id_texts_create() : NULL;
    ordered_pipeline_run(&pipeline, threads);
    parser_finish(parser, report);
    if (report->rows == 0 && (report->bad_rows > 0 || !parser->spec->allow_empty)) {
        fail(EXIT_INPUT, "%s: there are no %srows", table->name, report->bad_rows ? "good " : "");
    }
    for (int l = 0; l < parser->roles.schema.label_count; l++) {
        report->labels[l] = parser->roles.schema.labels[l];
        labels_finish(&parser->labels[l], &job.labels[l], table->name, report, l);
    }
    if (report->bad_rows > 0) {
        import_note(report, "%s: skipped %lld bad row%s of %lld", table->name,
                    (long long)report->bad_rows, report->bad_rows == 1 ? "" : "s",
                    (long long)(report->bad_rows + report->rows));
    }
}
