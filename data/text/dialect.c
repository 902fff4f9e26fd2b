#include "data/text/dialect.h"

#include "data/text/header.h"
#include "data/text/separator.h"
#include "data/text/sparse_formats.h"

static bool rows_end_in_separator(const Dialect *dialect, int width) {
    const TextSample *sample = &dialect->sample;
    for (int r = dialect->first_row; r < sample->count; r++) {
        if (sample->records[r].count == width && *sample->records[r].items[width - 1]) {
            return false;
        }
    }
    return sample->count - dialect->first_row >= 2;
}

// Adds a last column without a name if every row ends in a separator, and drops it if only the
// header does.
static void fit_width(Dialect *dialect, int width) {
    Names *names = &dialect->heading.names;
    if (width == names->count + 1 && rows_end_in_separator(dialect, width)) {
        names_add(names, "");
    } else if (width == names->count - 1 && width > 0 && !*names->items[width]) {
        names->count--;
    }
}

// Rows to predict may come without the labels that data.columns lists.
static void drop_label_columns(Names *names, const ImportSpec *spec, int width) {
    Names rest = names_copy(names);
    for (int l = 0; l < import_wanted_labels(spec); l++) {
        names_remove(&rest, spec->labels[l].column ? spec->labels[l].column : "label");
    }
    *names = rest.count == width ? rest : *names;
}

static void name_columns(Dialect *dialect, const ImportSpec *spec, int start) {
    Names *names = &dialect->heading.names;
    int votes, width = text_sample_width(&dialect->sample, dialect->first_row, &votes);
    // The user's names replace a header only where the user has said that there is one.
    bool given = spec->columns.count && (!dialect->has_header || spec->header == CHOICE_YES);
    if (given || dialect->has_header) {
        *names = names_copy(given ? &spec->columns : &dialect->sample.records[start]);
        if (given && spec->label_use == LABEL_IGNORED) {
            drop_label_columns(names, spec, width);
        }
        fit_width(dialect, width);
        heading_recognise(&dialect->heading);
    }
    for (int c = 0; !given && !dialect->has_header && c < width; c++) {
        names_add(names, "");
    }
    dialect->has_given_names = given;
}

Dialect dialect_detect(const char *text, size_t length, const ImportSpec *spec, const char *name) {
    Dialect dialect = {0};
    Names wanted = spec->columns.count ? names_copy(&spec->columns) : roles_wanted_names(spec);
    dialect.syntax = separator_detect(text, length, &wanted, spec, &dialect.sample);
    if (dialect.sample.count == 0) {
        fail(EXIT_INPUT, "%s: the file is empty", name);
    }
    int start = header_detect(&dialect.sample, spec, &wanted, &dialect.has_header);
    dialect.first_row = start + dialect.has_header;
    dialect.data_start = dialect.sample.starts[start];
    if (dialect.has_header) {
        const char *header = text + dialect.data_start;
        dialect.data_start =
            (size_t)(record_split(&(Record){0}, header, text + length, &dialect.syntax) - text);
    }
    name_columns(&dialect, spec, start);
    if (!spec->columns.count) {
        sparse_formats_refuse(text, dialect.sample.starts[dialect.sample.count], name);
    }
    if (dialect.heading.names.count >= MOST_CELLS) {
        fail(EXIT_INPUT, "%s: a line has more columns than the limit of %d", name, MOST_CELLS - 1);
    }
    return dialect;
}
