// The door to the HDF5 library for reading: files, attributes, and datasets as arrays.
#pragma once

#include "data/arrays/array.h"
#include "runtime/base/names.h"

#include <hdf5.h>

// Every call into the library, by any module, must lie between these two, since it may have been
// built without thread safety. They nest, and they stop it from printing errors.
void hdf5_lock(void);
void hdf5_unlock(void);

// The rest is called with the lock held.

// Why the last call failed, in the library's words. It lasts until the next call of this.
const char *hdf5_error(void);

// Whether that call failed only since the object is not there, or is of another kind.
bool hdf5_found_nothing(void);

// Ends the job, with the system's cause, a format too new for this library, or else damage.
__attribute__((noreturn)) void hdf5_fail_to_read(const char *name);

// File access without file locks, which some network file systems lack. To be closed.
hid_t hdf5_file_access(void);

hid_t hdf5_value_type(ValueType type);

typedef struct Hdf5File {
    hid_t id;
    int descriptor;
    const char *path, *name; // not owned; messages use `name`
} Hdf5File;

// Arrays stay usable after hdf5_close, for as long as the caller keeps the descriptor open.
Hdf5File hdf5_open(const char *path, const char *name);
void hdf5_close(Hdf5File *file);

bool hdf5_has(const Hdf5File *file, const char *path);
bool hdf5_is_group(const Hdf5File *file, const char *path);
Names hdf5_members(const Hdf5File *file, const char *group); // in order of name

// A handle to be closed, or a negative number if there is no such dataset. `name` is the file's.
hid_t hdf5_try_dataset(hid_t group, const char *path, const char *name);

// Refuses a dataset of one or two dimensions whose values the library cannot give, or would make
// up.
void hdf5_require_readable(hid_t dataset, const char *name);

// A numeric dataset of one or two dimensions that was written in full. Anything else is bad input.
Array hdf5_array(const Hdf5File *file, const char *path);

// The same for strings, of fixed or variable length. Only hdf5_read_texts can read such an array.
bool hdf5_holds_text(const Hdf5File *file, const char *path);
Array hdf5_text_array(const Hdf5File *file, const char *path);
Names hdf5_read_texts(const Array *array, int64_t first, int64_t count); // of whole rows

// Attributes of the root group. Without the attribute these return false, or `otherwise`.
bool hdf5_read_names(const Hdf5File *file, const char *attribute, Names *names);
int64_t hdf5_read_integer(const Hdf5File *file, const char *attribute, int64_t otherwise);
