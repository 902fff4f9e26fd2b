// A network's tensors by name: their first values, and copies to and from the host.
#include "mlp/layers.h"

#include "runtime/base/memory.h"
#include "runtime/base/random.h"

#include <stdlib.h>

int net_tensor_count(const Net *net) {
    return net->tensor_count;
}

const NetTensor *net_tensor(const Net *net, int index) {
    return &net->tensors[index].named;
}

typedef struct Extent {
    size_t rows, columns, pitch;
} Extent;

static Extent extent_of(const NetTensor *named) {
    return (Extent){.rows = (size_t)named->held_rows,
                    .columns = (size_t)MAX(named->columns, 1),
                    .pitch = (size_t)MAX(round_up(named->columns, 8), 1)};
}

// Tensors pass in blocks of this many rows, since a last layer can take gigabytes.
static size_t block_rows(Extent extent) {
    return MAX(MIN(extent.rows, (1 << 18) / extent.pitch), 1);
}

static float *stored(const Net *net, const Tensor *tensor, int array) {
    return (tensor->running ? net->running : net->flat[array]) + tensor->offset;
}

void net_read(Net *net, int index, int array, float *values) {
    const Tensor *tensor = &net->tensors[index];
    Extent extent = extent_of(&tensor->named);
    size_t block = block_rows(extent);
    float *padded = NEW(float, block *extent.pitch);
    for (size_t first = 0; first < extent.rows; first += block) {
        size_t rows = MIN(block, extent.rows - first);
        device_download(net->device, padded, stored(net, tensor, array) + first * extent.pitch,
                        rows * extent.pitch * 4);
        for (size_t row = 0; row < rows; row++) {
            memcpy(values + (first + row) * extent.columns, padded + row * extent.pitch,
                   extent.columns * 4);
        }
    }
    memory_free(padded);
}

static void write_block(Net *net, const Tensor *tensor, int array, size_t first, size_t rows,
                        const float *values) {
    Extent extent = extent_of(&tensor->named);
    size_t start = first * extent.pitch, count = rows * extent.pitch;
    float *padded = NEW(float, count);
    for (size_t row = 0; row < rows; row++) {
        memcpy(padded + row * extent.pitch, values + row * extent.columns, extent.columns * 4);
    }
    device_upload(net->device, stored(net, tensor, array) + start, padded, count * 4);
    if (array == FLAT_WEIGHTS && net->weights_bf16 && !tensor->running) {
        uint16_t *rounded = NEW(uint16_t, count);
        for (size_t i = 0; i < count; i++) {
            rounded[i] = bf16_from_float(padded[i]);
        }
        device_upload(net->device, net->weights_bf16 + tensor->offset + start, rounded, count * 2);
        memory_free(rounded);
    }
    memory_free(padded);
}

void net_write(Net *net, int index, int array, const float *values) {
    const Tensor *tensor = &net->tensors[index];
    Extent extent = extent_of(&tensor->named);
    size_t block = block_rows(extent);
    for (size_t first = 0; first < extent.rows; first += block) {
        write_block(net, tensor, array, first, MIN(block, extent.rows - first),
                    values + first * extent.columns);
    }
}

// A value is a function of the seed, the tensor's name, its row and its column.
static void fill_row(const Tensor *tensor, uint64_t seed, uint64_t row, size_t columns,
                     float *values) {
    Random4 random = {{0}};
    for (size_t column = 0; column < columns; column++) {
        if (column % 4 == 0) {
            random = random_philox(seed, row, column / 4);
        }
        uint32_t bits = random.bits[column % 4];
        values[column] = tensor->filling == FILL_NORMAL ? tensor->scale * random_normal(bits)
                         : tensor->filling == FILL_UNIFORM
                             ? tensor->scale * (2 * random_uniform(bits) - 1)
                             : (float)(tensor->filling == FILL_ONES);
    }
}

static void initialize_block(Net *net, const Tensor *tensor, size_t first, size_t rows) {
    size_t columns = extent_of(&tensor->named).columns;
    uint64_t seed = random_seed_for(net->spec.seed, tensor->named.name);
    float *values = NEW(float, rows *columns);
#pragma omp parallel for
    for (size_t row = 0; row < rows; row++) {
        fill_row(tensor, seed, (uint64_t)tensor->named.first_row + first + row, columns,
                 values + row * columns);
    }
    write_block(net, tensor, FLAT_WEIGHTS, first, rows, values);
    for (int which = 0; which < tensor->named.state_count; which++) {
        for (size_t i = 0; i < rows * columns; i++) {
            values[i] = optimizer_initial_state(net->spec.optimizer.rule, which);
        }
        write_block(net, tensor, FLAT_STATE_0 + which, first, rows, values);
    }
    memory_free(values);
}

void net_initialize(Net *net) {
    for (int index = 0; index < net->tensor_count; index++) {
        const Tensor *tensor = &net->tensors[index];
        Extent extent = extent_of(&tensor->named);
        size_t block = block_rows(extent);
        for (size_t first = 0; first < extent.rows; first += block) {
            initialize_block(net, tensor, first, MIN(block, extent.rows - first));
        }
    }
}
