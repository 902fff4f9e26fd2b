// Writing HDF5. The library only lays a file out, and values are written straight to their
// places, without its lock or its copies. The current scope owns all that these functions make.
#pragma once

#include "data/hdf5/hdf5.h"
#include "runtime/base/partial.h"

// A file of contiguous datasets whose sizes are known. Adding one, with 0 columns for a vector,
// returns its offset in the file, where the caller writes its values after hdf5_layout_finish.
Hdf5File hdf5_layout_begin(const char *path, const char *name);
int64_t hdf5_layout_add(const Hdf5File *file, const char *path, Type type, int64_t rows,
                        int64_t columns);
void hdf5_layout_finish(const Hdf5File *file);

// A file whose datasets grow, a large chunk at a time.
typedef struct OutputFile {
    int64_t id;
    Partial partial;
} OutputFile;

typedef struct OutputArray {
    OutputFile *file;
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
OutputArray output_array(OutputFile *file, const char *path, Type type, int width,
                         int64_t expected_rows);

// Writes rows at `first`, which is at most the number of rows so far.
void output_write(OutputArray *output, int64_t first, int64_t count, const void *values);

// Replaces an array of unsigned integers by the same values in 64 bits.
void output_widen(OutputArray *output);
void output_close(OutputArray *output); // {0} is closed already
