// dense.h5 and optimizer.h5, which rank 0 writes. The first also has the text of a model's items.
#include "app/checkpoint/arrays.h"
#include "app/checkpoint/parts.h"
#include "data/hdf5/stored_texts.h"

#include <xxhash.h>

static char *array_name(const Tensor *tensor, int array) {
    return array ? text_format("%s/state%d", tensor->name, array - 1) : text_copy(tensor->name);
}

// A tensor's arrays in a file: the weights in FILE_DENSE, and the state in FILE_OPTIMIZER.
static int first_array(int file) {
    return file == FILE_DENSE ? ARRAY_WEIGHTS : ARRAY_STATE_0;
}

static int end_of_arrays(const Tensor *tensor, int file) {
    return first_array(file) + (file == FILE_DENSE ? 1 : tensor->state_count);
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
    weights_read(&net->weights, tensor, array, held);
    if (!tensor->sharded) {
        return held;
    }
    float *whole = comm_gather(comm, held, held_values(tensor) * sizeof(float), &(size_t){0});
    memory_free(held);
    return whole;
}

static size_t whole_bytes(const Tensor *tensor) {
    return (size_t)(tensor->rows * MAX(tensor->columns, 1)) * sizeof(float);
}

// After all other arrays are declared.
static void add_texts(ArrayWriter *writer, const IdTexts *texts) {
    int ids = array_writer_add(writer, STORED_TEXT_IDS, TYPE_I64, texts->count, 0);
    int text = array_writer_add(writer, STORED_TEXT, TYPE_U8, (int64_t)texts->text.length, 0);
    array_writer_append(writer, ids, texts->ids, (size_t)texts->count * sizeof *texts->ids);
    array_writer_append(writer, text, texts->text.chars, texts->text.length);
}

static FileRecord save_file(const Model *model, int file, const Destination *to) {
    const Comm *comm = model->platform->comm;
    const Net *net = &model->net;
    ArrayWriter *writer = comm->rank == 0 ? destination_open(to, file) : NULL;
    int number = 0;
    for (int index = 0; writer && index < net->graph->tensor_count; index++) {
        const Tensor *tensor = net->graph->tensors[index];
        for (int array = first_array(file); array < end_of_arrays(tensor, file); array++) {
            array_writer_add(writer, array_name(tensor, array), TYPE_F32, tensor->rows,
                             tensor->columns);
        }
    }
    if (writer && file == FILE_DENSE && model->item_texts->count > 0) {
        add_texts(writer, model->item_texts);
    }
    for (int index = 0; index < net->graph->tensor_count; index++) {
        const Tensor *tensor = net->graph->tensors[index];
        for (int array = first_array(file); array < end_of_arrays(tensor, file); array++) {
            AUTO_FREE float *values = gather(comm, net, index, array);
            if (writer) {
                array_writer_append(writer, number++, values, whole_bytes(tensor));
                array_writer_flush(writer);
            }
        }
    }
    return writer ? array_writer_finish(writer) : (FileRecord){0};
}

void dense_save(Model *model, const Destination *to, FileRecord *files) {
    files[FILE_OPTIMIZER] = save_file(model, FILE_OPTIMIZER, to);
    files[FILE_DENSE] = save_file(model, FILE_DENSE, to);
}

uint64_t dense_digest(Model *model) {
    uint64_t digest = 0;
    for (int index = 0; index < model->net.graph->tensor_count; index++) {
        const Tensor *tensor = model->net.graph->tensors[index];
        AUTO_FREE float *values = gather(model->platform->comm, &model->net, index, ARRAY_WEIGHTS);
        digest += values ? hash_pair(random_seed_for(1, tensor->name),
                                     XXH3_64bits(values, whole_bytes(tensor)))
                         : 0;
    }
    return digest;
}

static void refuse_other_tensors(ArrayFile *file, const char *path, const Net *net) {
    Names names = array_file_names(file);
    names_remove(&names, STORED_TEXT_IDS);
    names_remove(&names, STORED_TEXT);
    for (int index = 0; index < net->graph->tensor_count; index++) {
        names_remove(&names, net->graph->tensors[index]->name);
    }
    if (names.count > 0) {
        fail(EXIT_INPUT, "%s: this model has no place for /%s; check the keys of `model`", path,
             names.items[0]);
    }
}

// Reads the rows that this rank holds of `place`, which is a tensor of the model, from the array of
// `saved`. Only a sharded one has a part of them.
static float *read_array(ArrayFile *file, const Tensor *saved, const Tensor *place, int array) {
    AUTO_FREE char *name = array_name(saved, array);
    int64_t rows = place->sharded ? place->held_rows : saved->rows;
    float *values = NEW(float, (rows * MAX(saved->columns, 1)));
    array_file_expect(file, name, (ArrayShape){.rows = saved->rows, .columns = saved->columns});
    array_file_read(file, name, TYPE_F32, place->first_row, rows, values);
    return values;
}

static void add_lost_vector(ArrayFile *file, LostVector lost, float *bias) {
    AUTO_FREE float *vector = read_array(file, lost.vector, lost.vector, ARRAY_WEIGHTS);
    AUTO_FREE float *weights = read_array(file, lost.weights, lost.weights, ARRAY_WEIGHTS);
    for (int64_t i = 0; i < lost.weights->rows * lost.vector->rows; i++) {
        bias[i / lost.vector->rows] += weights[i] * vector[i % lost.vector->rows];
    }
}

static float *inherit_array(ArrayFile *file, const Inheritance *inheritance, const Net *net,
                            int index, int array) {
    const Tensor *tensor = net->graph->tensors[index], *saved = inheritance->sources[index];
    float *values = NEW(float, held_values(tensor));
    weights_read(&net->weights, tensor, array, values);
    if (saved) {
        AUTO_FREE float *old = read_array(file, saved, tensor, array);
        LostVector lost = inheritance_lost_vector(inheritance, index);
        if (lost.vector && array == ARRAY_WEIGHTS) {
            add_lost_vector(file, lost, old);
        }
        inheritance_apply(inheritance, index, array != ARRAY_WEIGHTS, tensor->held_rows, old,
                          values);
    }
    return values;
}

static void load_file(const Checkpoint *checkpoint, const Net *net, int number) {
    char *path = manifest_file_path(checkpoint->path, number);
    ArrayFile *file = array_file_open(path);
    const ColumnChange *change = checkpoint->change;
    for (int index = 0; index < net->graph->tensor_count; index++) {
        const Tensor *tensor = net->graph->tensors[index];
        for (int array = first_array(number); array < end_of_arrays(tensor, number); array++) {
            AUTO_FREE float *values = change
                                          ? inherit_array(file, &change->dense, net, index, array)
                                          : read_array(file, tensor, tensor, array);
            if (!checkpoint->manifest) {
                weights_require_finite(values, TYPE_F32, held_values(tensor), path, tensor->name);
            }
            weights_write(&net->weights, tensor, array, values);
        }
    }
    if (number == FILE_DENSE && !change) {
        refuse_other_tensors(file, path, net);
    }
    array_file_close(file);
}

static void load_texts(const Checkpoint *checkpoint, IdTexts *texts) {
    AUTO_SCOPE;
    char *path = manifest_file_path(checkpoint->path, FILE_DENSE);
    Hdf5File file = hdf5_open(path, path);
    const StoredTexts *stored = stored_texts_open(&file);
    if (stored) {
        stored->add_to(stored, texts);
    }
}

void dense_load(const Checkpoint *checkpoint, Model *model, LoadParts parts) {
    load_file(checkpoint, &model->net, FILE_DENSE);
    if (config_ranks_items(model->config)) {
        load_texts(checkpoint, model->item_texts);
    }
    if (parts != LOAD_WEIGHTS) {
        load_file(checkpoint, &model->net, FILE_OPTIMIZER);
    }
}
