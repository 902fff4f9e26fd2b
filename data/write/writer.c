#include "data/write/writer.h"

#include "data/hdf5/data_file.h"
#include "data/hdf5/output.h"
#include "data/hdf5/stored_texts.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/random.h"
#include "runtime/base/vector.h"

#include <fcntl.h>

enum { WRITE_BACK_BYTES = 32 << 20 };

typedef struct ListOutput {
    OutputArray values, offsets;
} ListOutput;

struct Writer {
    OutputFile file;
    Schema schema;
    OutputArray labels[MOST_LABELS], weight, group, dense, sparse, checksum;
    ListOutput *bags, row_ids;
    int64_t rows, expected, unsynced_bytes;
    uint64_t content;
    bool started, omit_id_rules;
};

Writer *writer_open(const char *path, const Schema *schema) {
    Scope *scope = scope_open();
    Writer *writer = NEW(Writer, 1);
    writer->file = output_begin(path);
    writer->schema = schema_copy(schema);
    writer->bags = NEW(ListOutput, schema->bags.count);
    writer->expected = 1 << 16;
    scope_close(scope);
    return writer;
}

static void output_name(OutputFile *file, const char *attribute, const char *name) {
    output_names(file, attribute, &(Names){.items = (char **)&name, .count = name != NULL});
}

void writer_omit_id_rules(Writer *writer) {
    writer->omit_id_rules = true;
}

// Returns whether all ids fit in 32 bits.
VECTORISED static bool narrow_ids(uint32_t *to, const uint64_t *from, int64_t count) {
    uint64_t all = 0;
    for (int64_t i = 0; i < count; i++) {
        to[i] = (uint32_t)from[i];
        all |= from[i];
    }
    return all <= UINT32_MAX;
}

static void pack_rows(void *writer, const Rows *rows, PackedRows *packed) {
    const Schema *schema = &((const Writer *)writer)->schema;
    int64_t ids = rows->count * schema->sparse.count;
    packed->checksums = memory_resize(packed->checksums, (size_t)rows->count, sizeof(uint32_t));
    packed->narrow = memory_resize(packed->narrow, (size_t)ids, sizeof(uint32_t));
    rows_checksums(rows, schema, packed->checksums);
    packed->fits = narrow_ids(packed->narrow, rows->sparse, ids);
}

static void append(Writer *writer, OutputArray *output, int64_t count, const void *values) {
    if (output->path) {
        output_write(output, output->array.rows, count, values);
        writer->unsynced_bytes += count * (int64_t)array_row_bytes(&output->array);
    }
}

// Ids are stored in 32 bits until one does not fit, which saves 40% of Criteo's size.
static void append_ids(Writer *writer, OutputArray *output, int64_t count, const uint64_t *ids,
                       const uint32_t *narrow, bool fits) {
    if (!fits && output->array.type == TYPE_U32) {
        output_widen(output);
    }
    append(writer, output, count, output->array.type == TYPE_U32 ? (const void *)narrow : ids);
}

static OutputArray start_array(Writer *writer, bool wanted, const char *path, Type type,
                               int width) {
    return wanted ? output_array(&writer->file, path, type, width, writer->expected)
                  : (OutputArray){0};
}

static ListOutput start_lists(Writer *writer, const char *group, const char *values, Type type,
                              int64_t mean_length) {
    char *values_path = text_format("%s/%s", group, values);
    char *offsets_path = text_format("%s/offsets", group);
    ListOutput lists = {
        .values = output_array(&writer->file, values_path, type, 0,
                               writer->expected * MAX(mean_length, 1)),
        .offsets = output_array(&writer->file, offsets_path, TYPE_I64, 0, writer->expected + 1)};
    append(writer, &lists.offsets, 1, &(int64_t){0});
    return lists;
}

static int64_t bag_column_ids(const Rows *rows, int bags, int column) {
    int64_t total = 0;
    for (int64_t row = 0; row < rows->count; row++) {
        total +=
            rows->bag_offsets[row * bags + column + 1] - rows->bag_offsets[row * bags + column];
    }
    return total;
}

// The name that a label has in /labels, or NULL for one without a name, which is /label.
static const char *stored_name(const Schema *schema, int label) {
    REQUIRE(schema->label_count == 1 || schema->labels[label].name);
    return schema->labels[label].name;
}

static void start(Writer *writer, const Rows *first, bool fits) {
    const Schema *schema = &writer->schema;
    int dense = schema->dense.count, sparse = schema->sparse.count, bags = schema->bags.count;
    for (int l = 0; l < schema->label_count; l++) {
        const char *name = stored_name(schema, l);
        writer->labels[l] = start_array(
            writer, true, name ? data_file_member("/labels", name) : "/label", TYPE_F32, 0);
    }
    writer->weight = start_array(writer, schema->has_weight, "/weight", TYPE_F32, 0);
    writer->group = start_array(writer, schema->has_group, "/group", TYPE_U64, 0);
    writer->dense = start_array(writer, dense, "/dense", TYPE_F32, dense);
    writer->sparse = start_array(writer, sparse, "/sparse", fits ? TYPE_U32 : TYPE_U64, sparse);
    writer->checksum = start_array(writer, true, "/checksum", TYPE_U32, 0);
    for (int b = 0; b < bags; b++) {
        writer->bags[b] =
            start_lists(writer, data_file_member("/bags", schema->bags.items[b]), "ids", TYPE_U32,
                        bag_column_ids(first, bags, b) / MAX(first->count, 1));
    }
    if (schema->has_row_id) {
        writer->row_ids = start_lists(writer, "/row_id", "text", TYPE_U8, 8);
    }
    writer->started = true;
}

static void append_bag_column(Writer *writer, const Rows *rows, int column) {
    int bags = writer->schema.bags.count;
    ListOutput *output = &writer->bags[column];
    int64_t total = bag_column_ids(rows, bags, column), at = 0;
    AUTO_FREE uint64_t *ids = memory_resize(NULL, (size_t)total, sizeof(uint64_t));
    AUTO_FREE uint32_t *narrow = memory_resize(NULL, (size_t)total, sizeof(uint32_t));
    AUTO_FREE int64_t *ends = NEW(int64_t, rows->count);
    for (int64_t row = 0; row < rows->count; row++) {
        const int32_t *offsets = rows->bag_offsets + row * bags + column;
        for (int32_t i = offsets[0]; i < offsets[1]; i++) {
            ids[at++] = rows->bag_ids[i];
        }
        ends[row] = output->values.array.rows + at;
    }
    append_ids(writer, &output->values, at, ids, narrow, narrow_ids(narrow, ids, at));
    append(writer, &output->offsets, rows->count, ends);
}

static void append_row_ids(Writer *writer, const Rows *rows) {
    AUTO(text_free) Text text = {0};
    AUTO_FREE int64_t *ends = NEW(int64_t, rows->count);
    for (int64_t row = 0; row < rows->count; row++) {
        text_add_bytes(&text, rows_row_id(rows, row), strlen(rows_row_id(rows, row)));
        ends[row] = writer->row_ids.values.array.rows + (int64_t)text.length;
    }
    append(writer, &writer->row_ids.values, (int64_t)text.length, text.chars);
    append(writer, &writer->row_ids.offsets, rows->count, ends);
}

static void append_labels(Writer *writer, const Rows *rows) {
    int count = writer->schema.label_count;
    AUTO_FREE float *column = memory_resize(NULL, (size_t)rows->count, sizeof(float));
    for (int l = 0; l < count; l++) {
        for (int64_t row = 0; row < rows->count; row++) {
            column[row] = rows->labels[row * count + l];
        }
        append(writer, &writer->labels[l], rows->count, column);
    }
}

static void append_rows(void *context, const Rows *rows, const PackedRows *packed) {
    Writer *writer = context;
    if (rows->count == 0) {
        return;
    }
    if (!writer->started) {
        start(writer, rows, packed->fits);
    }
    append_labels(writer, rows);
    append(writer, &writer->weight, rows->count, rows->weight);
    append(writer, &writer->group, rows->count, rows->group);
    append(writer, &writer->dense, rows->count, rows->dense);
    append_ids(writer, &writer->sparse, rows->count, rows->sparse, packed->narrow, packed->fits);
    append(writer, &writer->checksum, rows->count, packed->checksums);
    for (int b = 0; b < writer->schema.bags.count; b++) {
        append_bag_column(writer, rows, b);
    }
    if (writer->schema.has_row_id) {
        append_row_ids(writer, rows);
    }
    for (int64_t i = 0; i < rows->count; i++) {
        writer->content += hash_pair(packed->checksums[i], writer->rows++);
    }
    if (writer->unsynced_bytes >= WRITE_BACK_BYTES) { // the disk works while more rows are made
        sync_file_range(writer->file.partial.descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
        writer->unsynced_bytes = 0;
    }
}

static void expect_rows(void *writer, int64_t rows) {
    ((Writer *)writer)->expected = rows;
}

RowSink writer_sink(Writer *writer) {
    return (RowSink){.context = writer,
                     .scope = scope_of(writer),
                     .expect = expect_rows,
                     .pack = pack_rows,
                     .take = append_rows};
}

static void relabel(Writer *writer, int label, const float *new_labels) {
    enum { STEP = 1 << 16 };
    float *labels = NEW(float, STEP);
    uint32_t *checksums = NEW(uint32_t, STEP);
    writer->content = 0;
    for (int64_t first = 0; first < writer->rows; first += STEP) {
        int64_t count = MIN(STEP, writer->rows - first);
        array_read(&writer->labels[label].array, first, count, labels);
        array_read(&writer->checksum.array, first, count, checksums);
        for (int64_t i = 0; i < count; i++) {
            checksums[i] -= rows_label_checksum(label, labels[i]);
            labels[i] = isnan(labels[i]) ? labels[i] : new_labels[(int)labels[i]];
            checksums[i] += rows_label_checksum(label, labels[i]);
            writer->content += hash_pair(checksums[i], first + i);
        }
        output_write(&writer->labels[label], first, count, labels);
        output_write(&writer->checksum, first, count, checksums);
        heartbeat_tick();
    }
}

static void write_vector(Writer *writer, const char *path, Type type, int64_t count,
                         const void *values) {
    OutputArray array = output_array(&writer->file, path, type, 0, count);
    output_write(&array, 0, count, values);
    output_close(&array);
}

static void write_id_texts(Writer *writer, const IdTexts *texts) {
    if (texts && texts->count > 0) {
        write_vector(writer, "/" STORED_TEXT_IDS, TYPE_U64, texts->count, texts->ids);
        write_vector(writer, "/" STORED_TEXT, TYPE_U8, (int64_t)texts->text.length,
                     texts->text.chars);
    }
}

void writer_copy_id_texts(Writer *writer, const Dataset *dataset) {
    AUTO_SCOPE;
    IdTexts texts = {0};
    dataset_add_id_texts(dataset, &texts);
    write_id_texts(writer, &texts);
}

void writer_stamp(Writer *writer, const ImportReport *report, const char *origin) {
    Scope *outer = scope_enter(scope_of(writer));
    for (int l = 0; l < writer->schema.label_count; l++) {
        if (report->renumber[l]) {
            relabel(writer, l, report->renumber[l]);
        }
        writer->schema.labels[l] = label_copy(&report->labels[l]);
    }
    writer->schema.respelled |= report->respelled;
    write_id_texts(writer, report->id_texts);
    output_name(&writer->file, "origin", origin);
    output_names(&writer->file, "notes", &report->notes);
    if (report->bad_rows > 0) {
        output_integer(&writer->file, "skipped_hash", (int64_t)report->skipped);
    }
    scope_enter(outer);
}

static void output_flag(OutputFile *file, const char *attribute, bool value) {
    if (value) {
        output_integer(file, attribute, 1);
    }
}

static void describe_label(OutputFile *file, const Label *label, const char *name) {
    const Names *positive = &label->positive;
    output_name(file, data_file_label_attribute("label_name", name), label->column);
    output_names(file, data_file_label_attribute("class_names", name), &label->classes);
    output_flag(file, data_file_label_attribute("one_against_rest", name), positive->count > 0);
    if (positive->count > 1 ||
        (positive->count == 1 && strcmp(positive->items[0], label->classes.items[1]) != 0)) {
        output_names(file, data_file_label_attribute("positive", name), positive);
    }
    output_flag(file, data_file_label_attribute("was_signed", name), label->was_signed);
    output_flag(file, data_file_label_attribute("all_missing", name), label->absent);
}

static void describe_labels(OutputFile *file, const Schema *schema) {
    Names names = {0};
    for (int l = 0; l < schema->label_count; l++) {
        const char *name = stored_name(schema, l);
        describe_label(file, &schema->labels[l], name);
        if (name) {
            names_add(&names, name);
        }
    }
    output_names(file, "label_names", &names);
}

static void write_attributes(Writer *writer) {
    OutputFile *file = &writer->file;
    const Schema *schema = &writer->schema;
    Names formats = {0};
    for (int i = 0; !writer->omit_id_rules && i < schema_id_count(schema); i++) {
        names_add(&formats, id_format_name(schema->id_formats[i]));
    }
    output_integer(file, "format_version",
                   schema->label_count > 0 && stored_name(schema, 0) ? 2 : 1);
    if (schema->named) {
        output_names(file, "dense_names", &schema->dense);
        output_names(file, "sparse_names", &schema->sparse);
    }
    output_names(file, "bag_names", &schema->bags);
    output_names(file, "id_formats", &formats);
    if (formats.count > 0 && schema->id_rules > 1) {
        output_integer(file, "id_rules", schema->id_rules);
        output_flag(file, "respelled", schema->respelled);
    }
    describe_labels(file, schema);
    output_name(file, "row_id_name", schema->has_row_id ? schema->row_id_name : NULL);
    output_name(file, "weight_name", schema->has_weight ? schema->made_from.weight : NULL);
    output_name(file, "group_name", schema->has_group ? schema->made_from.group : NULL);
    output_names(file, "missing", &schema->cells.missing);
    output_names(file, "not_missing", &schema->cells.not_missing);
    output_names(file, "bag_separator", &schema->cells.bag_separators);
    output_integer(file, "rows", writer->rows);
    output_integer(file, "dense_transformed", schema->dense_transformed);
    output_integer(file, "checksum_scope", data_file_checksum_scope(schema));
    output_integer(file, "content_hash", (int64_t)writer->content);
}

void writer_finish(Writer *writer) {
    Scope *outer = scope_enter(scope_of(writer));
    if (!writer->started) {
        start(writer, &(Rows){0}, true);
    }
    write_attributes(writer);
    OutputArray *arrays[] = {&writer->weight,         &writer->group,    &writer->dense,
                             &writer->sparse,         &writer->checksum, &writer->row_ids.values,
                             &writer->row_ids.offsets};
    for (int l = 0; l < writer->schema.label_count; l++) {
        output_close(&writer->labels[l]);
    }
    for (int i = 0; i < COUNT_OF(arrays); i++) {
        output_close(arrays[i]);
    }
    for (int b = 0; b < writer->schema.bags.count; b++) {
        output_close(&writer->bags[b].values);
        output_close(&writer->bags[b].offsets);
    }
    output_commit(&writer->file);
    scope_enter(outer);
    scope_free(scope_of(writer));
}
