// Works out how the weights of train.init pass to a model of other columns, and tells the user.
#include "app/init/parts.h"
#include "app/inputs/inputs.h"
#include "runtime/base/log.h"

static bool is_among(const int *numbers, int count, int number) {
    for (int i = 0; i < count; i++) {
        if (numbers[i] == number) {
            return true;
        }
    }
    return false;
}

static bool differ(const TableMatch *match) {
    const Layout *now = &match->now, *old = &match->old;
    return !names_equal(&now->net.dense_names, &old->net.dense_names) ||
           !names_equal(&now->columns, &old->columns) ||
           !names_equal(&now->table_names, &old->table_names) ||
           memcmp(now->column_table, old->column_table, now->columns.count * sizeof(int)) != 0;
}

static Names names_lacking(const Names *names, const Names *others) {
    Names lacking = {0};
    for (int i = 0; i < names->count; i++) {
        if (names_find(others, names->items[i]) < 0) {
            names_add(&lacking, names->items[i]);
        }
    }
    return lacking;
}

// The dense columns that only `layout` has. One that the other reads as ids is told from that.
static Names own_dense_columns(const Layout *layout, const Layout *other) {
    Names own = names_lacking(&layout->net.dense_names, &other->net.dense_names);
    for (int i = 0; i < own.count; i++) {
        if (names_find(&other->columns, own.items[i]) >= 0) {
            own.items[i] = text_format("the dense %s", own.items[i]);
        }
    }
    return own;
}

static void add_clause(Names *clauses, const char *words, const Names *names) {
    if (names->count > 0) {
        names_add(clauses, text_format("%s %s", words, names_join(names, ", ")));
    }
}

static void report(const InitCheck *check, const TableMatch *match) {
    const Layout *now = &match->now, *old = &match->old;
    Names added = own_dense_columns(now, old), dropped = own_dense_columns(old, now);
    Names anew = {0}, lost = {0}, copied = {0}, clauses = {0};
    Names gone = names_lacking(&old->columns, &now->columns);
    names_add_all(&dropped, &gone);
    for (int c = 0; c < now->columns.count; c++) {
        const char *name = now->columns.items[c];
        if (match->columns[c] < 0) {
            names_add(names_find(&old->columns, name) < 0 ? &added : &anew, name);
        }
    }
    for (int t = 0; t < old->table_names.count; t++) {
        int listed = names_find(&check->manifest->tables, old->tables[t].name);
        if (listed >= 0 && !is_among(match->tables, now->table_names.count, t)) {
            names_add(&lost,
                      text_format("%s (%s rows)", old->tables[t].name,
                                  text_count((double)check->manifest->table_rows[listed]).chars));
        }
    }
    for (int t = 0; t < now->table_names.count; t++) {
        if (match->tables[t] >= 0 && names_find(&old->table_names, now->tables[t].name) < 0) {
            names_add(&copied, text_format("%s to %s", old->tables[match->tables[t]].name,
                                           now->tables[t].name));
        }
    }
    add_clause(&clauses, "adds", &added);
    add_clause(&clauses, "drops", &dropped);
    add_clause(&clauses, "starts anew, in another table,", &anew);
    add_clause(&clauses, lost.count > 1 ? "discards the tables" : "discards the table", &lost);
    add_clause(&clauses, "copies the rows of", &copied);
    bool loses = dropped.count + anew.count + lost.count > 0;
    (loses ? log_warning : log_info)("from %s, this run %s%s", check->path,
                                     clauses.count ? names_join(&clauses, "; ")
                                                   : "reorders the columns",
                                     loses ? "; so its first predictions differ" : "");
}

// A column that is summed with no weight in between can enter unnoticed only as zeros. Those learn
// from their products with the kept columns, so there must be one.
static Names find_zero_tables(const TableMatch *match) {
    const Layout *now = &match->now;
    const Graph *graph = net_build(&now->net, 0, 1);
    Names tables = {0}, noticed = {0};
    bool keeps = false;
    for (int c = 0; c < now->columns.count; c++) {
        int table = now->column_table[c];
        keeps |= match->columns[c] >= 0;
        if (match->columns[c] >= 0 || !graph->summed[c]) {
            continue;
        }
        if (match->tables[table] >= 0) {
            names_add(&noticed, now->columns.items[c]);
        } else if (names_find(&tables, now->tables[table].name) < 0) {
            names_add(&tables, now->tables[table].name);
        }
    }
    if (noticed.count > 0) {
        log_warning("the first predictions change with %s: this model sums its columns' rows as "
                    "they are, and those of a shared table are trained already. A table of its own "
                    "in embedding.tables lets a column start at zero",
                    names_join(&noticed, ", "));
    }
    return keeps ? tables : (Names){0};
}

static const Graph *new_graph(const TableMatch *match, const Names *zero_tables) {
    const Layout *now = &match->now;
    NetSpec spec = now->net;
    NetColumn *columns = memory_copy(spec.columns, spec.column_count * sizeof *columns);
    for (int c = 0; c < spec.column_count; c++) {
        const TableSpec *table = spec_column_table(&now->embedding, c);
        columns[c].is_replaced = match->columns[c] < 0;
        bool zeros = (table->scale == 0 && table->initializer != INIT_SQRT_ROWS) ||
                     names_find(zero_tables, table->name) >= 0;
        columns[c].is_zero = zeros && match->tables[now->column_table[c]] < 0;
    }
    spec.columns = columns;
    return net_build(&spec, 0, 1);
}

const ColumnChange *init_find_change(const Config *config, const Checkpoint *init, Schema *schema) {
    InitCheck check = init_check_of(config, init);
    TableMatch match = init_match_tables(&check, schema);
    if (!differ(&match)) {
        return NULL;
    }
    schema->zero_tables = find_zero_tables(&match);
    ColumnChange change = {.dense = inheritance_make(new_graph(&match, &schema->zero_tables),
                                                     net_build(&match.old.net, 0, 1)),
                           .tables = NEW(const TableSpec *, match.now.table_names.count)};
    if (change.dense.misfit) {
        config_fail(config, "train.init",
                    "%s does not fit this model at the tensor %s; the widths and numbers of layers "
                    "under `model` must be as in its manifest.yaml",
                    init->path, change.dense.misfit->name);
    }
    for (int t = 0; t < match.now.table_names.count; t++) {
        change.tables[t] = match.tables[t] < 0 ? NULL : &match.old.tables[match.tables[t]];
    }
    report(&check, &match);
    return memory_copy(&change, sizeof change);
}

Transform init_inherit_transform(const Config *config, const Manifest *init, Dataset *train) {
    const Names *dense = &dataset_schema(train)->dense;
    if (dense->count > 0 && names_equal(dense, &init->schema.dense)) {
        return init->transform;
    }
    Transform transform = inputs_fit_transform(config, train);
    transform_inherit(&transform, dense, &init->transform, &init->schema.dense);
    return transform;
}
