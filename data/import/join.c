#include "data/import/join.h"

#include "data/generated/generator.h"
#include "data/hdf5/columns.h"
#include "data/hdf5/data_file.h"
#include "data/import/agreement.h"
#include "data/import/binary.h"
#include "data/import/column_text.h"
#include "data/import/format.h"
#include "data/import/label_choice.h"
#include "data/import/numpy.h"
#include "data/import/tables.h"
#include "runtime/base/log.h"

static Source *open_hdf5(const char *path, const ImportSpec *spec) {
    Hdf5File file = hdf5_open(path, path);
    bool by_column = !data_file_recognise(&file);
    hdf5_close(&file);
    return by_column ? columns_open(path, spec) : data_file_open(path, path, spec);
}

Source *join_open_source(const char *path, Format format, const ImportSpec *spec) {
    REQUIRE(format != FORMAT_TEXT && format != FORMAT_ARROW && format != FORMAT_FRAME);
    Source *source = format == FORMAT_GENERATED ? generator_open(path)
                     : format == FORMAT_HDF5    ? open_hdf5(path, spec)
                     : format == FORMAT_NPY     ? numpy_open_set(path)
                     : format == FORMAT_NPZ     ? numpy_open_archive(path, spec)
                                                : binary_open(path, spec);
    if (spec->dense_transformed != CHOICE_AUTO) {
        source->schema.dense_transformed = spec->dense_transformed == CHOICE_YES;
    }
    return source;
}

Names join_open_in_place(const Names *files, const ImportSpec *spec, Source **sources) {
    Names others = {0};
    for (int i = 0; i < files->count; i++) {
        Format format = format_detect(files->items[i]);
        bool packed = format == FORMAT_NPZ || tables_include(files->items[i], format, spec, false);
        sources[i] = packed ? NULL : join_open_source(files->items[i], format, spec);
        if (sources[i] && sources[i]->sequential) {
            source_close(sources[i]);
            sources[i] = NULL;
        }
        if (!sources[i]) {
            names_add(&others, files->items[i]);
        }
    }
    return others;
}

void join_open_converted(const Names *others, const Names *converted, Source **sources) {
    for (int i = 0; i < others->count; i++) {
        while (*sources) {
            sources++;
        }
        *sources = data_file_open(converted->items[i], import_display_name(others->items[i]), NULL);
    }
}

static void check_classes(const Schema *schema, const ImportSpec *spec, const char *name) {
    for (int l = 0; l < schema->label_count; l++) {
        LabelRule rule = spec->labels[l].rule;
        int most = label_rule_classes(rule), count = schema->labels[l].classes.count;
        if (most > 0 && count > most) {
            fail(EXIT_INPUT,
                 "%s: with the other files of its split, the data has %d different labels, but the "
                 "model has %d classes; set %s=%d or, for two classes, list those of class 1 in %s",
                 name, count, most, label_rule_key(rule, "classes").chars, count,
                 label_rule_key(rule, "positive").chars);
        }
    }
}

// The first file's columns, as far as the spec does not choose others.
static Schema choose_columns(const Source *first, const ImportSpec *spec) {
    const Schema *file = &first->schema;
    Names dense = roles_choose_names(spec->dense, &file->dense, spec);
    Schema schema = {.dense = schema_expand_runs(&dense, &file->dense),
                     .sparse = roles_choose_names(spec->sparse, &file->sparse, spec),
                     .bags = roles_choose_names(spec->bags, &file->bags, spec),
                     .named = file->named};
    if (schema.dense.count + schema_id_count(&schema) == 0) {
        fail(EXIT_INPUT, "%s: data.dense, data.sparse and data.bags leave no column", first->name);
    }
    schema_set_id_format(&schema, ID_AUTO);
    // Names that the file lacks are given to its columns in order.
    schema.named |= (schema.dense.count && schema_find(&file->dense, schema.dense.items[0]) < 0) ||
                    (schema.sparse.count && schema_find(&file->sparse, schema.sparse.items[0]) < 0);
    return schema;
}

// The model's columns, with each added list of numbers spelled out.
static Schema model_columns(const Source *first, const Schema *model) {
    Schema schema = *model;
    if (model->inherited) {
        schema = schema_copy(model);
        schema.dense = (Names){0};
    }
    for (int i = 0; model->inherited && i < model->dense.count; i++) {
        Names one = {.items = &model->dense.items[i], .count = 1};
        one = schema_leaves_open(model, one.items[0])
                  ? schema_expand_runs(&one, &first->schema.dense)
                  : one;
        names_add_all(&schema.dense, &one);
    }
    return schema;
}

// If `file` made its ids from text, each column keeps the format that it has there. Columns are
// matched by name, or else by position.
static void choose_id_formats(Schema *schema, const Source *file, const ImportSpec *spec) {
    const Schema *own = &file->schema;
    bool overruled = false, in_order = !schema->named && schema->sparse.count == own->sparse.count;
    for (int i = 0; i < schema_id_count(schema); i++) {
        const char *name = schema_id_column(schema, i);
        if (spec->model && !schema_leaves_open(spec->model, name)) {
            continue;
        }
        bool bag = i >= schema->sparse.count;
        int there = schema_find(bag ? &own->bags : &own->sparse, name);
        there = there < 0 && in_order && !bag ? i : there;
        IdFormat made = there < 0 ? ID_AUTO : own->id_formats[there + bag * own->sparse.count];
        IdFormat wanted = import_id_format(spec, name, made);
        bool fixed = file->has_id_rules && there >= 0;
        schema->id_formats[i] = fixed ? made : wanted;
        overruled |= fixed && made != wanted;
    }
    if (overruled) {
        log_warning(
            "%s: its ids are made already, so its own id formats hold and not data.id_format",
            file->name);
    }
}

static const Source *first_with_id_rules(Source *const *sources, int count) {
    for (int i = 0; i < count; i++) {
        if (sources[i]->has_id_rules) {
            return sources[i];
        }
    }
    return NULL;
}

int join_id_rules(Source *const *sources, int count, const ImportSpec *spec) {
    int version = import_id_rules(spec);
    for (int i = 0; !spec->model && !spec->id_rules && i < count; i++) {
        int own = sources[i] ? sources[i]->schema.id_rules : 0;
        version = own ? MIN(own, version) : version;
    }
    return version;
}

static void require(bool given, bool present, const char *key, const char *name) {
    if (given && !present) {
        fail(EXIT_INPUT, "%s: data.%s is set, but the data has no /%s", name, key, key);
    }
}

Dataset *join_sources(Source **sources, int count, const ImportSpec *spec) {
    const char *name = sources[0]->name;
    const Source *with_rules = first_with_id_rules(sources, count);
    Schema columns =
        spec->model ? model_columns(sources[0], spec->model) : choose_columns(sources[0], spec);
    columns.id_rules = join_id_rules(sources, count, spec);
    choose_id_formats(&columns, with_rules ? with_rules : sources[0], spec);
    columns.group_name = text_copy(spec->group);
    if (spec->by) {
        column_text_apply(sources, count, spec);
    }
    label_choice_apply(sources, count, spec);
    agreement_check(sources, count, &columns, spec);
    bool ruled = spec->model ? columns.named : with_rules != NULL;
    Dataset *dataset = dataset_from_sources(sources, count, &columns, ruled);
    const Schema *schema = dataset_schema(dataset);
    check_classes(schema, spec, name);
    if (spec->label_use == LABEL_REQUIRED) {
        require(spec->weight, schema->has_weight, "weight", name);
        require(spec->group, schema->has_group, "group", name);
    }
    return dataset;
}
