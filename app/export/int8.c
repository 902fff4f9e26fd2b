// A source's rows as int8: 256 evenly spaced values, from a row's least to its greatest.
#include "app/export/source.h"

#include "runtime/base/thread_loop.h"
#include "runtime/base/vector.h"

#include <float.h>

enum { PARALLEL_VALUES = 1 << 16 };

// A value is q * scale + offset. The offset is NaN for a row that is not finite.
typedef struct RowScale {
    float scale, offset;
} RowScale;

// Near the greatest float the steps are shortened, so that no product or sum overflows.
PORTABLE RowScale scale_for(double least, double greatest) {
    const double below_one = 1 - 0x1p-22;
    double step = (greatest - least) / 255;
    float offset = (float)(least + 128 * step);
    double room = MIN(((double)FLT_MAX - offset) / 127, (FLT_MAX + (double)MIN(offset, 0)) / 128);
    return (RowScale){.scale = (float)MIN(step, room * below_one), .offset = offset};
}

PORTABLE RowScale quantize_as(const char *row, Type type, int width, int8_t *restrict out) {
    float least = INFINITY, greatest = -INFINITY;
    int not_finite = 0;
#pragma omp simd reduction(min : least) reduction(max : greatest) reduction(| : not_finite)
    for (int i = 0; i < width; i++) {
        float value = typed_load(row, type, (size_t)i) + 0.0F; // so that zeros have no order
        least = MIN(value, least);
        greatest = MAX(value, greatest);
        not_finite |= !float_is_finite(value);
    }
    if (not_finite) {
        return (RowScale){.offset = NAN};
    }
    RowScale found = scale_for(least, greatest);
    double per_unit = found.scale > 0 ? 1.0 / found.scale : 0;
#pragma omp simd
    for (int i = 0; i < width; i++) {
        double steps = rint(((double)typed_load(row, type, (size_t)i) - found.offset) * per_unit);
        out[i] = (int8_t)MIN(MAX(steps, -128), 127);
    }
    return found;
}

VECTORISED static RowScale quantize(const char *row, Type type, int width, int8_t *out) {
    return type == TYPE_F32    ? quantize_as(row, TYPE_F32, width, out)
           : type == TYPE_BF16 ? quantize_as(row, TYPE_BF16, width, out)
                               : quantize_as(row, TYPE_F16, width, out);
}

typedef struct Quantizer {
    const ModelSource *floats;
    const TableSpec *table;
    RowVisitor next;
} Quantizer;

static void quantize_block(void *context, const TableRows *rows) {
    AUTO_SCOPE;
    const Quantizer *quantizer = context;
    Type type = quantizer->floats->row_type;
    int width = quantizer->table->row.width;
    size_t bytes = row_size(quantizer->table, type);
    int8_t *weights = NEW(int8_t, (rows->count * width));
    float *scales = NEW(float, rows->count), *offsets = NEW(float, rows->count);
    THREADS_IF(
        rows->count * width > PARALLEL_VALUES, for (int64_t row = 0; row < rows->count; row++) {
            RowScale found =
                quantize(rows->weights + (size_t)row * bytes, type, width, weights + row * width);
            scales[row] = found.scale;
            offsets[row] = found.offset;
        })
    for (int64_t row = 0; row < rows->count; row++) {
        if (isnan(offsets[row])) {
            fail(EXIT_DIVERGED, "%s: the row of id %llu in the table %s is not finite",
                 quantizer->floats->name, (unsigned long long)rows->ids[row],
                 quantizer->table->name);
        }
    }
    rows_pass(quantizer->next, &(TableRows){.count = rows->count,
                                            .ids = rows->ids,
                                            .weights = (const char *)weights,
                                            .scales = scales,
                                            .offsets = offsets});
}

static void visit(const ModelSource *source, const TableSpec *table, RowVisitor visitor) {
    Quantizer quantizer = {.floats = source->own, .table = table, .next = visitor};
    source_visit(quantizer.floats, table, (RowVisitor){quantize_block, &quantizer});
}

static void load_network(const ModelSource *source, Model *model) {
    const ModelSource *floats = source->own;
    floats->load_network(floats, model);
}

static const void *rare_row(const ModelSource *source, const TableSpec *table) {
    const ModelSource *floats = source->own;
    return floats->rare_row(floats, table);
}

const ModelSource *source_as_int8(const ModelSource *floats) {
    ModelSource source = *floats;
    source.row_type = TYPE_I8;
    source.own = floats;
    source.load_network = load_network;
    source.rare_row = rare_row;
    source.visit = visit;
    return memory_copy(&source, sizeof source);
}
