// HDF5 files of plain arrays: the only place where checkpoints meet the library.
#pragma once

#include "app/checkpoint/manifest.h"

// Writing. HDF5 lays out the arrays, contiguously, and threads then fill them in place. TYPE_I64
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

// Reading, of any layout and numeric type. Whatever is amiss is bad input.
typedef struct ArrayFile ArrayFile;

typedef struct ArrayShape {
    int64_t rows, columns; // a vector has 0 columns
} ArrayShape;

ArrayFile *array_file_open(const char *path);
void array_file_close(ArrayFile *file);

// The paths of all arrays, without the first slash.
Names array_file_names(ArrayFile *file);
bool array_file_has(ArrayFile *file, const char *name);
ArrayShape array_file_shape(ArrayFile *file, const char *name);

// Fails unless the array has this shape.
void array_file_expect(ArrayFile *file, const char *name, ArrayShape shape);

// Reads whole rows as `type`. TYPE_I64 takes integers, and negative ones wrap.
void array_file_read(ArrayFile *file, const char *name, Type type, int64_t first, int64_t count,
                     void *values);
