#include "mlp/graph/weights.h"

#include "runtime/base/random.h"

typedef struct Extent {
    size_t rows, columns, pitch, part_rows;
} Extent;

static Extent extent_of(const Tensor *tensor) {
    return (Extent){.rows = (size_t)tensor->held_rows,
                    .columns = (size_t)MAX(tensor->columns, 1),
                    .pitch = (size_t)MAX(padded(tensor->columns), 1),
                    .part_rows = (size_t)MAX(tensor->held_rows / MAX(tensor->parts, 1), 1)};
}

// Tensors pass in blocks, since a last layer can take gigabytes. This gives the rows of the one
// that begins at `first`, which stays within a part.
static size_t block_rows(Extent extent, size_t first) {
    return MIN(extent.part_rows - first % extent.part_rows, MAX((1 << 18) / extent.pitch, 1));
}

#define EACH_BLOCK(first, extent) /* NOLINTNEXTLINE(*-macro-parentheses) */ \
    for (size_t first = 0; (first) < (extent).rows; (first) += block_rows(extent, first))

// Where a row begins on the device, in values.
static size_t row_start(Extent extent, size_t row) {
    size_t part = row / extent.part_rows * (size_t)padded((int64_t)extent.part_rows);
    return (part + row % extent.part_rows) * extent.pitch;
}

static float *stored(const Weights *weights, const Tensor *tensor, int array) {
    return (tensor->running ? weights->running : weights->flat[array]) + tensor->offset;
}

void weights_read(const Weights *weights, const Tensor *tensor, int array, float *values) {
    Extent extent = extent_of(tensor);
    AUTO_FREE float *block = NEW(float, (block_rows(extent, 0) * extent.pitch));
    EACH_BLOCK(first, extent) {
        size_t rows = block_rows(extent, first);
        device_download(weights->device, block,
                        stored(weights, tensor, array) + row_start(extent, first),
                        rows * extent.pitch * 4);
        for (size_t row = 0; row < rows; row++) {
            memcpy(values + (first + row) * extent.columns, block + row * extent.pitch,
                   extent.columns * 4);
        }
    }
}

static void write_block(const Weights *weights, const Tensor *tensor, int array, size_t first,
                        size_t rows, const float *values) {
    Extent extent = extent_of(tensor);
    size_t start = row_start(extent, first), count = rows * extent.pitch;
    AUTO_FREE float *block = NEW(float, count);
    for (size_t row = 0; row < rows; row++) {
        memcpy(block + row * extent.pitch, values + row * extent.columns, extent.columns * 4);
    }
    device_upload(weights->device, stored(weights, tensor, array) + start, block, count * 4);
    if (array == ARRAY_WEIGHTS && weights->flat_bf16 && !tensor->running) {
        AUTO_FREE uint16_t *rounded = NEW(uint16_t, count);
        for (size_t i = 0; i < count; i++) {
            rounded[i] = bf16_from_float(block[i]);
        }
        device_upload(weights->device, weights->flat_bf16 + tensor->offset + start, rounded,
                      count * 2);
    }
}

void weights_write(const Weights *weights, const Tensor *tensor, int array, const float *values) {
    Extent extent = extent_of(tensor);
    EACH_BLOCK(first, extent) {
        write_block(weights, tensor, array, first, block_rows(extent, first),
                    values + first * extent.columns);
    }
}

static void fill_row(const Tensor *tensor, uint64_t seed, uint64_t row, size_t columns,
                     float *values) {
    Random4 random = {{0}};
    for (size_t column = 0; column < columns; column++) {
        if (column % 4 == 0) {
            random = random_philox(seed, row, column / 4);
        }
        uint32_t bits = random.bits[column % 4];
        values[column] = column < (size_t)tensor->zero_columns ? 0
                         : tensor->filling == FILL_NORMAL      ? tensor->scale * random_normal(bits)
                         : tensor->filling == FILL_UNIFORM
                             ? tensor->scale * (2 * random_uniform(bits) - 1)
                             : (float)(tensor->filling == FILL_ONES);
    }
}

static void initialize_block(const Weights *weights, const NetSpec *spec, const Tensor *tensor,
                             size_t first, size_t rows) {
    size_t columns = extent_of(tensor).columns;
    uint64_t seed = random_seed_for(spec->seed, tensor->name);
    AUTO_FREE float *values = NEW(float, (rows * columns));
#pragma omp parallel for
    for (size_t row = 0; row < rows; row++) {
        fill_row(tensor, seed, (uint64_t)tensor->first_row + first + row, columns,
                 values + row * columns);
    }
    write_block(weights, tensor, ARRAY_WEIGHTS, first, rows, values);
    for (int which = 0; which < tensor->state_count; which++) {
        for (size_t i = 0; i < rows * columns; i++) {
            values[i] = optimizer_initial_state(spec->optimizer.kind, which);
        }
        write_block(weights, tensor, ARRAY_STATE_0 + which, first, rows, values);
    }
}

static int flat_arrays(const Graph *graph) {
    return 1 + optimizer_state_count(graph->spec.optimizer.kind);
}

static size_t bf16_bytes(const Graph *graph) {
    return graph->type == TYPE_BF16 ? (size_t)graph->flat_count * 2 : 0;
}

int64_t weights_bytes(const Graph *graph) {
    return 4 * (flat_arrays(graph) * graph->flat_count + graph->running_count) +
           (int64_t)bf16_bytes(graph);
}

Weights weights_create(Device *device, const Graph *graph) {
    float *memory = device_alloc(device, MEMORY_DEVICE, (size_t)weights_bytes(graph),
                                 "the network (lower train.batch_size or its widths)");
    Weights weights = {.device = device,
                       .running = memory + flat_arrays(graph) * graph->flat_count};
    for (int array = 0; array < flat_arrays(graph); array++) {
        weights.flat[array] = memory + array * graph->flat_count;
    }
    weights.flat_bf16 =
        bf16_bytes(graph) ? (uint16_t *)(weights.running + graph->running_count) : NULL;
    for (int index = 0; index < graph->tensor_count; index++) {
        const Tensor *tensor = graph->tensors[index];
        Extent extent = extent_of(tensor);
        EACH_BLOCK(first, extent) {
            initialize_block(&weights, &graph->spec, tensor, first, block_rows(extent, first));
        }
    }
    return weights;
}

void weights_pack(Weights *weights, const Graph *graph) {
    enum { MOST_PACKED = 1 << 26 }; // a last layer of gigabytes is not held twice
    weights->panels = NEW(const float *, graph->tensor_count);
    for (int i = 0; i < graph->tensor_count; i++) {
        const Tensor *tensor = graph->tensors[i];
        int n = tensor_padded_rows(tensor), k = padded(tensor->columns);
        int64_t count = mlp_cpu_packed_count(n, k);
        if (count > 0 && count <= MOST_PACKED) {
            float *panels = device_alloc(weights->device, MEMORY_DEVICE,
                                         (size_t)count * sizeof *panels, "the network");
            mlp_cpu_pack(panels, stored(weights, tensor, ARRAY_WEIGHTS), n, k);
            weights->panels[i] = panels;
        }
    }
}

void weights_copy(const Weights *to, const Weights *from, const Graph *graph) {
    device_upload(to->device, to->flat[0], from->flat[0], (size_t)weights_bytes(graph));
    for (int i = 0; to->panels && i < graph->tensor_count; i++) {
        const Tensor *tensor = graph->tensors[i];
        int64_t count = mlp_cpu_packed_count(tensor_padded_rows(tensor), padded(tensor->columns));
        device_upload(to->device, (float *)to->panels[i], from->panels[i],
                      to->panels[i] ? (size_t)count * sizeof(float) : 0);
    }
}
