#include "data/table/parser.h"

#include "data/rows/quick.h"
#include "data/table/sniff.h"

static bool continues(const UseSpan *span, const ColumnUse *use) {
    const ColumnUse *first = span->first;
    return span->count < QUICK_CELLS && use->role == first->role && use->format == first->format &&
           !use->length && !first->length && use->column == first->column + span->count;
}

static void find_spans(TableParser *parser) {
    const Roles *roles = &parser->roles;
    parser->spans = NEW(UseSpan, roles->use_count);
    for (const ColumnUse *use = roles->uses; use < roles->uses + roles->use_count; use++) {
        if (use == roles->uses || !continues(&parser->spans[parser->span_count - 1], use)) {
            parser->spans[parser->span_count++] = (UseSpan){.first = use};
        }
        parser->spans[parser->span_count - 1].count++;
    }
}

static void open_label(TableParser *parser, const ColumnUse *use) {
    const ImportSpec *spec = parser->spec;
    LabelParser *labels = &parser->labels[use->index];
    *labels = (LabelParser){.kind = sniff_labels(parser->table, use, spec),
                            .spec = spec->labels[use->label],
                            .missing = &spec->missing,
                            .not_missing = &spec->not_missing,
                            .decimal = parser->decimal};
    if (labels->spec.rule.range == LABELS_ANY && !labels->spec.name &&
        parser->table->heading.criteo.count) {
        labels->spec.rule = (LabelRule){.range = LABELS_CLASS_NUMBER, .classes = 2};
    }
    labels_open(labels);
    sniff_label_values(parser->table, use, labels);
    parser->roles.schema.labels[use->index].positive = names_copy(&labels->spec.positive);
}

// A column that has a separator of its own holds lists, also if they are dense values.
static Roles resolve_roles(const Table *table, const ImportSpec *spec) {
    Heading heading = table->heading;
    if (heading.list_lengths) {
        heading.list_lengths = memory_copy(heading.list_lengths, heading.names.count * sizeof(int));
    }
    for (int i = 0; heading.list_lengths && i < spec->bag_columns.count; i++) {
        const char *name = spec->bag_columns.items[i];
        int column = schema_find(&heading.names, name);
        if (column >= 0 && heading.list_lengths[column] == 0) {
            heading.list_lengths[column] =
                table_list_length(table, column, import_bag_separator(spec, name));
        }
    }
    Roles roles = roles_resolve(&heading, spec, table->name);
    for (ColumnUse *use = roles.uses; use < roles.uses + roles.use_count; use++) {
        const char *name = heading.names.items[use->column];
        bool own = schema_find(&spec->bag_columns, name) >= 0;
        use->separator = own ? import_bag_separator(spec, name) : ",";
    }
    return roles;
}

// A new model or column reads decimal ids as such, whatever form they later come in.
static void settle_criteo_ids(TableParser *parser) {
    Roles *roles = &parser->roles;
    parser->criteo_ids = criteo_ids_of(parser->table, roles, parser->spec);
    parser->respelled = parser->criteo_ids != CRITEO_IDS_USUAL;
    const Schema *model = parser->spec->model;
    for (int u = 0; parser->criteo_ids == CRITEO_IDS_DECIMAL && u < roles->use_count; u++) {
        ColumnUse *use = &roles->uses[u];
        bool has_ids = use->role == ROLE_SPARSE || use->role == ROLE_BAG;
        int index = use->index + (use->role == ROLE_BAG ? roles->schema.sparse.count : 0);
        if (!model ||
            (has_ids && schema_leaves_open(model, schema_id_column(&roles->schema, index)))) {
            use->format = ID_AUTO;
            if (has_ids) {
                roles->schema.id_formats[index] = ID_AUTO;
            }
        }
    }
}

void parser_open(TableParser *parser, const Table *table, const ImportSpec *spec) {
    Roles *roles = &parser->roles;
    *parser = (TableParser){.table = table, .spec = spec};
    *roles = resolve_roles(table, spec);
    import_record_cell_rules(spec, &roles->schema);
    settle_criteo_ids(parser);
    find_spans(parser);
    parser->decimal = sniff_decimal(table, roles, spec);
    if (table->heading.criteo.count && spec->dense_transformed == CHOICE_AUTO) {
        roles->schema.dense_transformed = sniff_log_transformed(table, roles, parser->decimal);
    }
    bool comma = parser->decimal == DECIMAL_COMMA ||
                 (parser->decimal == DECIMAL_DETECT && table->separator &&
                  text_equals(table->separator, ";"));
    for (IdFormat format = ID_AUTO; format <= ID_HEX; format++) {
        parser->rules[format] =
            (IdRule){.format = parser->criteo_ids == CRITEO_IDS_DECIMAL ? ID_AUTO : format,
                     .version = roles->schema.id_rules,
                     .decimal_comma = comma,
                     .respelled = &parser->respelled};
        parser->missing_ids[format] = import_missing_id(spec, format);
    }
    if (table->kind && table->kind->check) {
        table->kind->check(parser);
    }
    parser->labels = NEW(LabelParser, roles->schema.label_count);
    parser->bags = NEW(BagParser, roles->schema.bags.count);
    for (const ColumnUse *use = roles->uses; use < roles->uses + roles->use_count; use++) {
        if (use->role == ROLE_LABEL) {
            open_label(parser, use);
        } else if (use->role == ROLE_BAG) {
            const char *name = roles->schema.bags.items[use->index];
            BagParser *bag = &parser->bags[use->index];
            bag->separator = import_bag_separator(spec, name);
            bag->holds_times = use->index == 1 && import_holds_times(spec, name);
            bag->keeps_texts = spec->keeps_id_texts && !bag->holds_times;
        }
    }
}

static const char *separator_word(char separator) {
    return separator == ','   ? "comma"
           : separator == ';' ? "semicolon"
           : separator == '|' ? "bar"
           : separator == ' ' ? "space"
                              : "'^'";
}

// The note names no file, so that all files give one warning. Where no cell has another separator
// either, one id a row may well be meant: in rows to score, or beside bags that are lists.
void parser_finish(const TableParser *parser, ImportReport *report) {
    const ImportSpec *spec = parser->spec;
    const Names *names = &parser->roles.schema.bags;
    report->respelled = parser->respelled;
    bool singles_are_meant = spec->model;
    for (int b = 0; b < names->count; b++) {
        singles_are_meant |= parser->bags[b].split;
    }
    for (int b = 0; b < names->count; b++) {
        const BagParser *bag = &parser->bags[b];
        bool told = spec->model && spec->label_use == LABEL_REQUIRED; // of the training data
        if (!bag->filled || bag->split || told || (!bag->other && singles_are_meant)) {
            continue;
        }
        AUTO_FREE char *advice =
            bag->other ? text_format("if they are lists, set data.bag_separator to %s",
                                     separator_word(bag->other))
                       : text_copy("such a column can be in data.sparse");
        import_note(
            report,
            "no cell of the bag '%s' holds '%s' (data.bag_separator), so each is one id; %s",
            names->items[b], bag->separator, advice);
    }
}
