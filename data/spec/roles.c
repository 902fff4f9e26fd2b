#include "data/spec/roles.h"

#include "data/rows/criteo.h"

#include <strings.h>

typedef struct Resolver {
    const Heading *heading;
    const ImportSpec *spec;
    const char *name;
    Roles roles;
} Resolver;

static int find_column(const Resolver *resolver, const char *wanted) {
    const Heading *heading = resolver->heading;
    int column = names_find(&heading->names, wanted);
    bool exact = column >= 0;
    column = column >= 0 ? column : names_find(&heading->criteo, wanted);
    column = column >= 0 ? column : schema_find(&heading->names, wanted);
    column = column >= 0 ? column : schema_find(&heading->criteo, wanted);
    const char *found = column >= 0 ? heading->names.items[column] : "";
    for (int other = column + 1; *found && other < heading->names.count; other++) {
        if ((exact ? strcmp : strcasecmp)(heading->names.items[other], found) == 0) {
            fail(EXIT_INPUT, "%s: columns %d and %d are both named '%s'", resolver->name,
                 column + 1, other + 1, found);
        }
    }
    return column;
}

__attribute__((noreturn)) static void refuse_absent(const Resolver *resolver, const char *key,
                                                    const char *wanted) {
    const Heading *heading = resolver->heading;
    const char *nearest = names_nearest(&heading->names, wanted);
    if (!nearest || !*nearest) {
        nearest = names_nearest(&heading->criteo, wanted);
    }
    if (!nearest || !*nearest) {
        fail(EXIT_INPUT,
             "%s: there is no header that names the column '%s' (%s); for a file without "
             "one, list its %d columns in data.columns",
             resolver->name, wanted, key, heading->names.count);
    }
    bool feature = TEXT_ANY(text_equals, key, "data.dense", "data.sparse", "data.bags");
    fail(EXIT_INPUT, "%s: there is no column '%s' (%s); the nearest is '%s'%s", resolver->name,
         wanted, key, nearest, feature ? schema_drop_hint(resolver->spec->model, key, wanted) : "");
}

static void add_use(Resolver *resolver, int column, Role role, int index, IdFormat format) {
    Roles *roles = &resolver->roles;
    *APPEND(roles->uses, roles->use_count) =
        (ColumnUse){.column = column, .role = role, .index = index, .format = format};
}

static IdFormat column_format(const Resolver *resolver, int column, const char *name) {
    const Names *criteo = &resolver->heading->criteo;
    bool hex = criteo->count > 0 && criteo->items[column][0] == 'C';
    return import_id_format(resolver->spec, name, hex ? ID_HEX : ID_AUTO);
}

// Returns whether the column is there.
static bool use_single(Resolver *resolver, Role role, const char *key, const char *wanted,
                       bool required) {
    int column = wanted ? find_column(resolver, wanted) : -1;
    if (column >= 0) {
        add_use(resolver, column, role, 0, column_format(resolver, column, wanted));
    } else if (wanted && required) {
        refuse_absent(resolver, key, wanted);
    }
    return column >= 0;
}

// Returns the number of dense columns, from `index` on, that are one list in the table; or 0. A
// list that the user has named is spelled out among the schema's names.
static int use_dense_list(Resolver *resolver, Names *names, int index) {
    AUTO_FREE char *list = NULL;
    const int *lengths = resolver->heading->list_lengths;
    int column = find_column(resolver, names->items[index]);
    const Schema *model = resolver->spec->model;
    bool open = !model || schema_leaves_open(model, names->items[index]);
    int length = column < 0        ? schema_dense_run(names, index, &list)
                 : lengths && open ? lengths[column]
                                   : 0;
    if (list) {
        column = find_column(resolver, list);
        if (column < 0) {
            refuse_absent(resolver, "data.dense", list);
        }
    } else if (length > 0) {
        Names longer = {0};
        for (int i = 0; i < names->count; i++) {
            i == index ? schema_add_run(&longer, names->items[i], length)
                       : names_add(&longer, names->items[i]);
        }
        *names = longer;
    }
    if (length > 0) {
        add_use(resolver, column, ROLE_DENSE, index, ID_AUTO);
        resolver->roles.uses[resolver->roles.use_count - 1].length = length;
    }
    return length;
}

// `usual` is Criteo's list. If the file lacks a model's names, its columns are found by those.
static void use_list(Resolver *resolver, Role role, const char *key, Names *wanted,
                     const Names *usual) {
    Schema *schema = &resolver->roles.schema;
    const Schema *model = resolver->spec->model;
    bool by_position = model && usual && wanted->count == usual->count &&
                       !schema_leaves_open(model, wanted->items[0]) &&
                       find_column(resolver, wanted->items[0]) < 0;
    for (int i = 0; i < wanted->count; i++) {
        int length = role == ROLE_DENSE && !by_position ? use_dense_list(resolver, wanted, i) : 0;
        if (length > 0) {
            i += length - 1;
            continue;
        }
        int column = find_column(resolver, (by_position ? usual : wanted)->items[i]);
        if (column < 0) {
            bool times = import_holds_times(resolver->spec, wanted->items[i]);
            refuse_absent(resolver, times ? "model.times" : key, wanted->items[i]);
        }
        IdFormat format = column_format(resolver, column, wanted->items[i]);
        add_use(resolver, column, role, i, format);
        if (role != ROLE_DENSE) {
            schema->id_formats[i + (role == ROLE_BAG ? schema->sparse.count : 0)] = format;
        }
    }
}

static bool is_feature(const Resolver *resolver, int column) {
    for (int u = 0; u < resolver->roles.use_count; u++) {
        if (resolver->roles.uses[u].column == column &&
            resolver->roles.uses[u].role >= ROLE_DENSE) {
            return true;
        }
    }
    return false;
}

// Whether a column is neither a feature nor an id. If so, a label that cannot be found is more
// likely misspelt than absent.
static bool has_spare_column(const Resolver *resolver) {
    const Heading *heading = resolver->heading;
    for (int c = 0; c < heading->names.count; c++) {
        const char *name = heading->names.items[c];
        if (*name && !strcasestr(name, "id") && !is_feature(resolver, c) &&
            schema_find(&resolver->spec->row_id, name) < 0) {
            return true;
        }
    }
    return false;
}

static void use_label(Resolver *resolver, int index) {
    const ImportSpec *spec = resolver->spec;
    const LabelSpec *wanted = &spec->labels[index];
    const char *name = wanted->column ? wanted->column : "label";
    if (spec->model && resolver->heading->criteo.count && !wanted->name &&
        find_column(resolver, name) < 0) {
        name = "label";
    }
    int column = find_column(resolver, name);
    if (column < 0) {
        if (wanted->column && (spec->label_use == LABEL_REQUIRED ||
                               (spec->label_use == LABEL_IF_MEANT && has_spare_column(resolver)))) {
            refuse_absent(resolver,
                          wanted->name && !wanted->rule.task
                              ? "--label"
                              : label_rule_key(wanted->rule, "label").chars,
                          name);
        }
        return;
    }
    if (is_feature(resolver, column)) {
        fail(EXIT_INPUT, "%s: the label '%s' is listed as a feature too", resolver->name, name);
    }
    Roles *roles = &resolver->roles;
    const char *found = resolver->heading->names.items[column];
    add_use(resolver, column, ROLE_LABEL, roles->schema.label_count, ID_AUTO);
    roles->uses[roles->use_count - 1].label = index;
    roles->schema.labels[roles->schema.label_count++] =
        (Label){.name = text_copy(wanted->name),
                .column = text_copy(wanted->column || !*found ? wanted->column : found)};
}

static void use_targets(Resolver *resolver) {
    const ImportSpec *spec = resolver->spec;
    Schema *schema = &resolver->roles.schema;
    for (int l = 0; l < import_wanted_labels(spec); l++) {
        use_label(resolver, l);
    }
    if (!schema->label_count && spec->label_use == LABEL_REQUIRED) {
        fail(EXIT_INPUT, "%s: there is no label to train on; name its column with data.label",
             resolver->name);
    }
    bool required = schema->label_count && spec->label_use != LABEL_IF_PRESENT;
    schema->has_weight = use_single(resolver, ROLE_WEIGHT, "data.weight", spec->weight, required);
    schema->has_group = use_single(resolver, ROLE_GROUP, "data.group", spec->group, required);
    schema->made_from =
        (TargetColumns){.weight = text_copy(spec->weight), .group = text_copy(spec->group)};
}

bool roles_are_known(const Heading *heading, const ImportSpec *spec) {
    return heading->criteo.count > 0 || spec->model || spec->sparse || spec->bags;
}

Names roles_choose_names(const Names *given, const Names *usual, const ImportSpec *spec) {
    const Names *lists[] = {spec->dense, spec->sparse, spec->bags};
    Names names = given ? names_copy(given) : usual ? names_copy(usual) : (Names){0};
    for (int l = 0; !given && l < COUNT_OF(lists); l++) {
        for (int i = 0; lists[l] && i < lists[l]->count; i++) {
            names_remove(&names, lists[l]->items[i]);
        }
    }
    return names;
}

static void check_named_columns(const Resolver *resolver, const char *key, const Names *columns) {
    for (int i = 0; !resolver->spec->model && i < columns->count; i++) {
        if (find_column(resolver, columns->items[i]) < 0) {
            refuse_absent(resolver, key, columns->items[i]);
        }
    }
}

Roles roles_resolve(const Heading *heading, const ImportSpec *spec, const char *name) {
    Resolver resolver = {.heading = heading, .spec = spec, .name = name};
    Schema *schema = &resolver.roles.schema, criteo = criteo_schema(false);
    const Schema *model = spec->model;
    const Names *usual_dense = heading->criteo.count ? &criteo.dense : NULL;
    const Names *usual_sparse = heading->criteo.count ? &criteo.sparse : NULL;
    schema->named = true;
    schema->dense = roles_choose_names(model ? &model->dense : spec->dense, usual_dense, spec);
    schema->sparse = roles_choose_names(model ? &model->sparse : spec->sparse, usual_sparse, spec);
    schema->bags = roles_choose_names(model ? &model->bags : spec->bags, NULL, spec);
    if (schema->dense.count + schema_id_count(schema) == 0) {
        fail(EXIT_INPUT,
             "%s: these %d columns are not Criteo's, so name %s; `dlrm inspect` proposes a config",
             name, heading->names.count,
             spec->keeps_id_texts ? "that of the items with data.bags"
                                  : "them with data.label, data.dense and data.sparse");
    }
    schema_set_id_format(schema, ID_AUTO);
    use_list(&resolver, ROLE_DENSE, "data.dense", &schema->dense, usual_dense);
    use_list(&resolver, ROLE_SPARSE, "data.sparse", &schema->sparse, usual_sparse);
    use_list(&resolver, ROLE_BAG, "data.bags", &schema->bags, NULL);
    check_named_columns(&resolver, "data.id_format", &spec->hex_columns);
    check_named_columns(&resolver, "data.id_format", &spec->auto_columns);
    check_named_columns(&resolver, "data.bag_separator", &spec->bag_columns);
    if (spec->label_use != LABEL_IGNORED) {
        use_targets(&resolver);
    }
    for (int i = 0; i < spec->row_id.count; i++) {
        schema->has_row_id =
            use_single(&resolver, ROLE_ROW_ID, spec->by ? "to slice by" : "data.row_id",
                       spec->row_id.items[i], true);
        resolver.roles.uses[resolver.roles.use_count - 1].index = i;
    }
    schema->row_id_name = schema->has_row_id ? names_join(&spec->row_id, ROW_ID_JOINT) : NULL;
    schema->dense_transformed = spec->dense_transformed == CHOICE_YES;
    return resolver.roles;
}

Names roles_wanted_names(const ImportSpec *spec) {
    const Schema *model = spec->model;
    const Names *lists[] = {model ? &model->dense : spec->dense,
                            model ? &model->sparse : spec->sparse,
                            model ? &model->bags : spec->bags};
    Names names = {0};
    for (int l = 0; l < COUNT_OF(lists); l++) {
        for (int i = 0; lists[l] && i < lists[l]->count; i++) {
            AUTO_FREE char *list = NULL;
            int length = l == 0 ? schema_dense_run(lists[l], i, &list) : 0;
            names_add(&names, length > 1 ? list : lists[l]->items[i]);
            i += MAX(length - 1, 0);
        }
    }
    for (int l = 0; l < import_wanted_labels(spec); l++) {
        const char *column = spec->labels[l].column;
        if (column && names_find(&names, column) < 0) {
            names_add(&names, column);
        }
    }
    return names;
}

bool roles_looks_log_transformed(const float *values, int64_t count) {
    int64_t fractions = 0, others = 0;
    for (int64_t i = 0; i < count; i++) {
        if (values[i] > 30) {
            return false;
        }
        if (!isnan(values[i]) && values[i] != 0) {
            *(values[i] == floorf(values[i]) ? &others : &fractions) += 1;
        }
    }
    return fractions > others;
}

bool roles_source_looks_log_transformed(Source *source) {
    AUTO(rows_free) Rows rows = {0};
    source->read(source, 0, MIN(source->rows, 1000), &rows);
    return roles_looks_log_transformed(rows.dense, rows.count * source->schema.dense.count);
}
