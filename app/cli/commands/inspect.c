#include "app/cli/commands/commands.h"
#include "app/cli/commands/describe.h"
#include "app/inputs/converted.h"
#include "app/inputs/import_spec.h"
#include "app/inputs/paths.h"
#include "app/proposal/proposal.h"
#include "runtime/base/log.h"

#include <omp.h>

static const char *const role_names[] = {
    [ROLE_NONE] = "unused",   [ROLE_LABEL] = "label",   [ROLE_WEIGHT] = "weight",
    [ROLE_GROUP] = "group",   [ROLE_ROW_ID] = "row_id", [ROLE_DENSE] = "dense",
    [ROLE_SPARSE] = "sparse", [ROLE_BAG] = "bag"};

typedef struct Findings {
    DataStats stats;
    Proposal proposal;
} Findings;

static const char *role_of(const Findings *findings, int column) {
    return role_names[findings->proposal.columns[column].role];
}

// Of its cells or, if those are lists, of their items.
static const Distinct *distinct_of(const Findings *findings, int column) {
    const ListStats *list = findings->proposal.columns[column].list;
    return list ? &list->distinct : &findings->stats.columns[column].distinct;
}

static double missing_share(const ColumnStats *column) {
    return (double)column->missing / (double)MAX(column->missing + column->present, 1);
}

// The least or the greatest value, or `otherwise` for text and for a column without values.
static ShortString bound(const ColumnStats *column, bool greatest, const char *otherwise) {
    ShortString text;
    double value = greatest ? column->most : column->least;
    if (column->least_id <= column->most_id) {
        snprintf(text.chars, sizeof text.chars, "%llu",
                 (unsigned long long)(greatest ? column->most_id : column->least_id));
    } else if (column->numbers == column->items && isfinite(value)) {
        snprintf(text.chars, sizeof text.chars, value == floor(value) ? "%.15g" : "%.7g", value);
    } else {
        snprintf(text.chars, sizeof text.chars, "%s", otherwise);
    }
    return text;
}

// Those of an only label.
static const Names *classes_of(const DataStats *stats) {
    static const Names none;
    return stats->schema.label_count == 1 ? &stats->schema.labels[0].classes : &none;
}

static Json *describe(const Findings *findings) {
    const DataStats *stats = &findings->stats;
    Json *columns = json_list();
    for (int c = 0; c < stats->column_count; c++) {
        const ColumnStats *column = &stats->columns[c];
        json_push(columns,
                  JSON_MAP({"name", json_text(column->name)},
                           {"role", json_text(role_of(findings, c))},
                           {"missing", json_number(missing_share(column))},
                           {"min", json_printed("%s", bound(column, false, "").chars)},
                           {"max", json_printed("%s", bound(column, true, "").chars)},
                           {"distinct", json_integer(distinct_count(distinct_of(findings, c)))},
                           {"distinct_is_exact",
                            json_flag(distinct_is_exact(distinct_of(findings, c)))}));
        if (stats->schema.label_count > 1 && c < stats->schema.label_count) {
            json_set(json_at(columns, c), "classes", json_names(&stats->schema.labels[c].classes));
        }
    }
    Json *json = JSON_MAP({"kind", json_text("data")}, {"rows", json_integer(stats->rows)},
                          {"click_rate", json_number(findings->proposal.click_rate)},
                          {"dense_transformed", json_flag(stats->schema.dense_transformed)},
                          {"columns", columns}, {"classes", json_names(classes_of(stats))},
                          {"warnings", json_names(&stats->notes)});
    return json_set(json, "config", json_text(findings->proposal.config.chars));
}

// A name stays on its line, and so within its comment.
static void add_name(Text *out, const char *name, int width) {
    for (const char *c = name; *c; width--) {
        int bytes = text_character_bytes(c);
        bool breaks = text_starts_with(c, "\xe2\x80\xa8") || text_starts_with(c, "\xe2\x80\xa9");
        bool control =
            (unsigned char)*c < ' ' || *c == 0x7f || (*c == '\xc2' && (unsigned char)c[1] < 0xa0);
        bool plain = bytes > 0 && !breaks && !control;
        text_add_bytes(out, plain ? c : "?", plain ? (size_t)bytes : 1);
        c += MAX(bytes, 1);
    }
    text_add(out, "%*s", MAX(width, 0), "");
}

// The table is a comment, so that the whole output is the proposed config.
static void add_table(Text *out, const Findings *findings) {
    const DataStats *stats = &findings->stats;
    const Names *classes = classes_of(stats);
    int width = 6;
    for (int c = 0; c < stats->column_count; c++) {
        width = MAX(width, MIN((int)strlen(stats->columns[c].name), 32));
    }
    text_add(out, "# %lld rows", (long long)stats->rows);
    if (!isnan(findings->proposal.click_rate)) {
        text_add(out, ", click rate %.2f%%", 100 * findings->proposal.click_rate);
    }
    if (classes->count == 2) {
        text_add(out, ", class 1 is ");
        add_name(out, classes->items[1], 0);
    } else if (classes->count > 0) {
        text_add(out, ", %d named classes", classes->count);
    }
    text_add(out, "%s\n# %-*s  %-6s  %7s  %10s  %s\n",
             stats->schema.dense_transformed ? ", dense values logged already" : "", width,
             "column", "role", "missing", "distinct", "range");
    for (int c = 0; c < stats->column_count; c++) {
        const ColumnStats *column = &stats->columns[c];
        char *distinct =
            text_format("%s%lld", distinct_is_exact(distinct_of(findings, c)) ? "" : "~",
                        (long long)distinct_count(distinct_of(findings, c)));
        ShortString least = bound(column, false, column->items ? "text" : "-");
        ShortString most = bound(column, true, "");
        text_add(out, "# ");
        add_name(out, column->name, width);
        text_add(out, "  %-6s  %6.1f%%  %10s  %s%s%s\n", role_of(findings, c),
                 100 * missing_share(column), distinct, least.chars, *most.chars ? " to " : "",
                 most.chars);
    }
    text_add(out, "#\n# A config to start from.%s\n",
             stats->unknown ? " The roles are guesses, so check them." : "");
    for (int i = 0; i < findings->proposal.doubts.count; i++) {
        text_add(out, "# - ");
        add_name(out, findings->proposal.doubts.items[i], 0);
        text_add(out, "\n");
    }
    text_add(out, "%s", findings->proposal.config.chars);
}

static Findings examine(const Arguments *arguments) {
    Config *config =
        config_load(arguments_text(arguments, "--config", NULL), &arguments->overrides);
    ImportSpec spec = import_spec_of(config, NULL, LABEL_IF_MEANT);
    config_warn_unread(config);
    Names files = paths_expand(&arguments->operands);
    char *scratch = converted_directory(config->data.cache);
    spec.scratch = scratch;
    spec.allow_empty = true;
    Findings findings = {.stats = stats_take(&files, &spec, omp_get_max_threads())};
    DataStats *stats = &findings.stats;
    findings.proposal = proposal_make(stats, &arguments->operands, config, &spec);
    for (int c = 0; c < stats->column_count; c++) {
        const ColumnGuess *guess = &findings.proposal.columns[c];
        if (stats_is_unique(&stats->columns[c]) && guess->role != ROLE_DENSE &&
            guess->role != ROLE_NONE && !guess->list) {
            char *note = text_format("column '%s' is unique per row, so as a feature it teaches a "
                                     "model nothing, and costs a table row for each",
                                     stats->columns[c].name);
            names_add(&stats->notes, note);
        }
    }
    names_add_all(&stats->notes, &findings.proposal.doubts);
    return findings;
}

static ExitStatus inspect(const Arguments *arguments) {
    bool json = arguments_has(arguments, "--json");
    if (arguments->operands.count == 1 && describe_model(arguments->operands.items[0], json)) {
        return EXIT_DONE;
    }
    Findings findings = examine(arguments);
    Text out = {0};
    if (json) {
        text_add(&out, "%s\n", json_line(describe(&findings)));
    } else {
        add_table(&out, &findings);
    }
    log_progress_end();
    fputs(out.chars, stdout);
    fflush(stdout);
    for (int i = 0; i < findings.stats.notes.count; i++) {
        log_warning("%s", findings.stats.notes.items[i]);
    }
    return EXIT_DONE;
}

static const Option options[] = {
    {"--json", 0, NULL, false, "print one JSON object"},
    {"--config", 'c', "CONFIG", false, "a config or preset whose `data` section names the columns"},
    {0},
};

const Command command_inspect = {
    .name = "inspect",
    .operands = "PATH...",
    .summary = "Describe data, a run, a checkpoint, an export or a delta",
    .details =
        "For data in any format that `convert` reads: rows, click rate, and for each column the\n"
        "missing share, distinct values and range. Every row is read and checked. The output is\n"
        "also a config to start from, with guesses for the roles that nothing names:\n\n"
        "  dlrm inspect clicks.csv > clicks.yaml",
    .options = options,
    .min_operands = 1,
    .max_operands = -1,
    .takes_overrides = true,
    .run = inspect,
};
