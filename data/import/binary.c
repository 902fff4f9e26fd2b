#include "data/import/binary.h"

#include "data/arrays/array_source.h"
#include "data/rows/criteo.h"
#include "runtime/base/files.h"

enum {
    FIRST_ID = 1 + CRITEO_DENSE,
    NARROW = FIRST_ID + CRITEO_IDS,
    WIDE = FIRST_ID + CRITEO_BAG_IDS,
    SAMPLE_ROWS = 64,
};

static const char *const names[] = {[BINARY_CRITEO] = "criteo-bin",
                                    [BINARY_NVIDIA] = "nvidia-bin",
                                    [BINARY_HUGECTR] = "hugectr-bin"};

static int row_values(Binary kind) {
    return kind == BINARY_HUGECTR ? WIDE : NARROW;
}

// Whether the first rows make sense as this kind. Read as integers, the bits of a logarithm are far
// larger than any count.
static bool could_be(int descriptor, const char *path, Binary kind) {
    int32_t values[SAMPLE_ROWS * WIDE];
    int width = row_values(kind);
    int64_t rows = MIN(file_size(path) / (4 * width), SAMPLE_ROWS), counts = 0, logarithms = 0;
    file_read_at(descriptor, path, values, (size_t)(rows * width) * sizeof(int32_t), 0);
    for (const int32_t *row = values; row < values + rows * width; row += width) {
        if (row[0] != 0 && row[0] != 1) {
            return false;
        }
        for (int c = 1; c < FIRST_ID; c++) {
            *(row[c] > -(1 << 24) && row[c] < 1 << 24 ? &counts : &logarithms) += row[c] != 0;
        }
    }
    return rows > 0 && (kind == BINARY_CRITEO ? counts >= logarithms : logarithms >= counts);
}

static Binary choose_kind(int descriptor, const char *path, Binary named) {
    long long size = file_size(path);
    Binary likely = BINARY_UNNAMED;
    for (Binary kind = BINARY_HUGECTR; kind > BINARY_UNNAMED; kind--) {
        likely = could_be(descriptor, path, kind) ? kind : likely;
    }
    Binary kind = named ? named : size % (4 * NARROW) != 0 ? likely : BINARY_UNNAMED;
    if (!kind && !likely) {
        fail(EXIT_INPUT, "%s: this is neither text nor one of the binary formats of `dlrm convert`",
             path);
    }
    if (!kind) {
        fail(EXIT_INPUT,
             "%s: the size cannot tell which binary format this is; set data.format to criteo-bin "
             "(160 bytes a row, with counts), nvidia-bin (160, logged) or hugectr-bin (912). The "
             "first rows look like %s",
             path, names[likely]);
    }
    if (size % (4 * row_values(kind)) != 0) {
        fail(EXIT_INPUT,
             "%s: %lld bytes are not a whole number of %s rows of %d bytes; the file is cut short, "
             "or data.format is wrong",
             path, size, names[kind], 4 * row_values(kind));
    }
    if (!could_be(descriptor, path, kind)) {
        fail(EXIT_INPUT, "%s: data.format is %s, but the first rows look like %s", path,
             names[kind], likely ? names[likely] : "none of the binary formats");
    }
    return kind;
}

static void add_field(ArraySource *source, Role role, int index, int column, int count, Type type) {
    ArrayField *field = array_source_field(source, role, index, 0);
    field->column = column;
    field->count = count;
    field->type = type;
}

Source *binary_open(const char *path, const ImportSpec *spec) {
    ArraySource *source = array_source_new(path);
    int descriptor = array_source_watch(source, file_open_input(path), path);
    Binary kind = choose_kind(descriptor, path, spec->format);
    int width = row_values(kind);
    array_source_add(source, array_contiguous(text_copy(path), descriptor, 0, TYPE_I32,
                                              file_size(path) / (4 * width), width));
    source->base.schema = criteo_schema(kind == BINARY_HUGECTR);
    source->base.schema.dense_transformed = kind != BINARY_CRITEO;
    add_field(source, ROLE_LABEL, 0, 0, 1, TYPE_I32);
    add_field(source, ROLE_DENSE, 0, 1, CRITEO_DENSE, kind == BINARY_CRITEO ? TYPE_I32 : TYPE_F32);
    // A negative id is the bits of a hex id.
    if (kind != BINARY_HUGECTR) {
        add_field(source, ROLE_SPARSE, 0, FIRST_ID, CRITEO_IDS, TYPE_U32);
    }
    for (int b = 0, at = FIRST_ID; kind == BINARY_HUGECTR && b < CRITEO_IDS; b++) {
        add_field(source, ROLE_BAG, b, at, criteo_bag_lengths[b], TYPE_U32);
        at += criteo_bag_lengths[b];
    }
    return array_source_finish(source);
}
