// Writing HDF5. The library only lays the file out: datasets grow a large chunk at a time, and
// their values are written straight to the chunks' addresses, without its lock or its copies.
#pragma once

#include "data/arrays/hdf5.h"
#include "runtime/base/partial.h"

typedef struct OutputFile {
    hid_t id;
    Partial partial;
} OutputFile;

typedef struct OutputArray {
    Array array; // what has been written so far
    char *path;
    int rank;
    int64_t chunks;
} OutputArray;

// The file appears at `path` on output_commit.
OutputFile output_begin(const char *path);
void output_commit(OutputFile *file);

void output_names(OutputFile *file, const char *attribute, const Names *names);
void output_integer(OutputFile *file, const char *attribute, int64_t value);

// A `width` of 0 makes a vector. `expected_rows` sets the size of the chunks.
OutputArray output_array(OutputFile *file, const char *path, ValueType type, int width,
                         int64_t expected_rows);

// Writes rows at `first`, which is at most the number of rows so far.
void output_write(OutputFile *file, OutputArray *output, int64_t first, int64_t count,
                  const void *values);

// Replaces an array of unsigned integers by the same values in 64 bits.
void output_widen(OutputFile *file, OutputArray *output);
void output_close(OutputFile *file, OutputArray *output); // {0} is closed already
