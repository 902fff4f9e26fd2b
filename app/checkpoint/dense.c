// dense.h5 and optimizer.h5, which rank 0 writes.
#include "app/checkpoint/arrays.h"
#include "app/checkpoint/parts.h"
#include "runtime/base/files.h"
#include "runtime/base/memory.h"
#include "runtime/base/random.h"

#include <stdlib.h>
#include <xxhash.h>

static char *array_name(const Tensor *tensor, int array) {
    return array ? text_format("%s/state%d", tensor->name, array - 1) : text_copy(tensor->name);
}

static size_t held_values(const Tensor *tensor) {
    return (size_t)(tensor->held_rows * MAX(tensor->columns, 1));
}

// The whole array on rank 0, to be freed.
static float *gather(const Comm *comm, const Net *net, int index, int array) {
    const Tensor *tensor = net->graph->tensors[index];
    if (!tensor->sharded && comm->rank != 0) {
        return NULL;
    }
    float *held = NEW(float, held_values(tensor));
    weights_read(&net->weights, net->graph->tensors[index], array, held);
    if (!tensor->sharded) {
        return held;
    }
    float *whole = comm_gather(comm, held, held_values(tensor) * sizeof(float), &(size_t){0});
    memory_free(held);
    return whole;
}

// Handles the weights for FILE_DENSE, and the optimizer's state for FILE_OPTIMIZER.
static uint64_t save_file(const Comm *comm, const Net *net, int file, const Destination *to,
                          FileRecord *record) {
    ArrayWriter *writer = NULL;
    if (to && comm->rank == 0) {
        char *path = manifest_file_path(to->partial, file),
             *name = manifest_file_path(to->path, file);
        writer = array_writer_open(path, name);
        memory_free(path);
        memory_free(name);
    }
    int first = file == FILE_OPTIMIZER, number = 0;
    for (int index = 0; writer && index < net->graph->tensor_count; index++) {
        const Tensor *tensor = net->graph->tensors[index];
        for (int array = first; array <= first * tensor->state_count; array++) {
            char *name = array_name(tensor, array);
            array_writer_add(writer, name, TYPE_F32, tensor->rows, tensor->columns);
            memory_free(name);
        }
    }
    uint64_t digest = 0;
    for (int index = 0; index < net->graph->tensor_count; index++) {
        const Tensor *tensor = net->graph->tensors[index];
        size_t bytes = (size_t)(tensor->rows * MAX(tensor->columns, 1)) * sizeof(float);
        for (int array = first; array <= first * tensor->state_count; array++) {
            float *values = gather(comm, net, index, array);
            if (comm->rank == 0) {
                digest += hash_pair(random_seed_for(1, tensor->name), XXH3_64bits(values, bytes));
            }
            if (writer) {
                array_writer_append(writer, number++, values, bytes);
                array_writer_flush(writer);
            }
            memory_free(values);
        }
    }
    if (writer) {
        *record = array_writer_finish(writer);
    }
    return digest;
}

uint64_t dense_save(Model *model, const Destination *to, FileRecord *files) {
    const Comm *comm = model->platform->comm;
    if (!to) {
        return save_file(comm, &model->net, FILE_DENSE, NULL, NULL);
    }
    save_file(comm, &model->net, FILE_OPTIMIZER, to, &files[FILE_OPTIMIZER]);
    return save_file(comm, &model->net, FILE_DENSE, to, &files[FILE_DENSE]);
}

static void refuse_other_tensors(ArrayFile *file, const char *path, const Net *net) {
    Names names = array_file_names(file);
    for (int index = 0; index < net->graph->tensor_count; index++) {
        names_remove(&names, net->graph->tensors[index]->name);
    }
    if (names.count > 0) {
        fail(EXIT_INPUT, "%s: this model has no place for /%s; check the keys of `model`", path,
             names.items[0]);
    }
    names_free(&names);
}

static void load_file(const Checkpoint *checkpoint, const Net *net, int number) {
    char *path = manifest_file_path(checkpoint->path, number);
    ArrayFile *file = array_file_open(path);
    int first = number == FILE_OPTIMIZER;
    for (int index = 0; index < net->graph->tensor_count; index++) {
        const Tensor *tensor = net->graph->tensors[index];
        float *values = NEW(float, held_values(tensor));
        for (int array = first; array <= first * tensor->state_count; array++) {
            char *name = array_name(tensor, array);
            array_file_expect(file, name,
                              (ArrayShape){.rows = tensor->rows, .columns = tensor->columns});
            array_file_read(file, name, TYPE_F32, tensor->first_row, tensor->held_rows, values);
            if (!checkpoint->manifest) {
                weights_require_finite(values, TYPE_F32, held_values(tensor), path, name);
            }
            weights_write(&net->weights, net->graph->tensors[index], array, values);
            memory_free(name);
        }
        memory_free(values);
    }
    if (number == FILE_DENSE) {
        refuse_other_tensors(file, path, net);
    }
    array_file_close(file);
    memory_free(path);
}

void dense_load(const Checkpoint *checkpoint, Model *model, LoadParts parts) {
    load_file(checkpoint, &model->net, FILE_DENSE);
    if (parts != LOAD_WEIGHTS) {
        load_file(checkpoint, &model->net, FILE_OPTIMIZER);
    }
}
