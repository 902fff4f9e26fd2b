// HDF5 files of plain arrays, as checkpoints write them. data/hdf5/array_file.h reads them.
#pragma once

#include "app/checkpoint/manifest.h"
#include "data/hdf5/array_file.h"

// HDF5 lays out the arrays, contiguously, and threads then fill them in place. TYPE_I64
// stands for unsigned ids.
typedef struct ArrayWriter ArrayWriter;

// Messages call the file `name`.
ArrayWriter *array_writer_open(const char *path, const char *name);

// Declares an array before anything is appended, and returns its number. A vector has 0 columns.
int array_writer_add(ArrayWriter *writer, const char *name, Type type, int64_t rows,
                     int64_t columns);

// Appends to an array. `bytes` must stay as it is until the next flush.
void array_writer_append(ArrayWriter *writer, int array, const void *bytes, size_t count);
void array_writer_flush(ArrayWriter *writer);

// Every array must be full. Returns with the file on the disk.
FileRecord array_writer_finish(ArrayWriter *writer);
