// Reading HDF5: files, attributes, and datasets as arrays. Only this folder calls the library. Any
// thread may call its functions, and what they open belongs to the current scope.
#pragma once

#include "data/arrays/array.h"
#include "runtime/base/names.h"
#include "runtime/base/units.h"

ShortString hdf5_version(void); // of the library, such as "1.10.8"

typedef struct Hdf5File {
    int64_t id;
    int descriptor;          // or -1
    const char *path, *name; // not owned; messages use `name`
} Hdf5File;

Hdf5File hdf5_open(const char *path, const char *name);
Hdf5File hdf5_try_open(const char *path); // `id` is negative if it cannot; there is no descriptor
void hdf5_close(const Hdf5File *file);

// Closes the file for all but its arrays, which stay usable until the scope is freed.
void hdf5_leave_to_arrays(const Hdf5File *file);

bool hdf5_has(const Hdf5File *file, const char *path);
bool hdf5_is_group(const Hdf5File *file, const char *path);
Names hdf5_members(const Hdf5File *file, const char *group); // in order of name

// The other files in which a file keeps data: behind external links, or as its datasets' bytes.
Names hdf5_linked_files(const char *path);

// A numeric dataset of one or two dimensions that was written in full. Anything else is bad input.
Array hdf5_array(const Hdf5File *file, const char *path);

// The same for strings, of fixed or variable length. Only hdf5_read_texts can read such an array.
bool hdf5_holds_text(const Hdf5File *file, const char *path);
Array hdf5_text_array(const Hdf5File *file, const char *path);
Names hdf5_read_texts(const Array *array, int64_t first, int64_t count); // of whole rows

// Attributes of the root group. Without the attribute these return false, or `otherwise`.
bool hdf5_has_attribute(const Hdf5File *file, const char *attribute); // it never fails
bool hdf5_read_names(const Hdf5File *file, const char *attribute, Names *names);
int64_t hdf5_read_integer(const Hdf5File *file, const char *attribute, int64_t otherwise);
