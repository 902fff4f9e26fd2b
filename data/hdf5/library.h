// What the files of this folder share: the library's lock, its handles and its errors.
#pragma once

#include "data/hdf5/hdf5.h"

#include <hdf5.h>

// Takes the library's lock until the end of the block, or a failure. Every call into the library
// needs it, since that may have been built without thread safety. It nests.
#define HDF5_LOCKED __attribute__((cleanup(hdf5_unlock), unused)) bool locked = hdf5_lock()
bool hdf5_lock(void);
void hdf5_unlock(const bool *locked);

// The rest is called with the lock held.

// Each returns its argument, and ignores a negative one. A temporary handle is closed when the
// innermost HDF5_LOCKED ends. A held one belongs to the current scope until hdf5_release.
hid_t hdf5_temporary(hid_t handle);
hid_t hdf5_hold(hid_t handle);
int hdf5_release(hid_t handle); // negative if the handle cannot be closed

// Each returns the result of a call, or fails with its cause if it is negative.
int64_t hdf5_check_read(int64_t result, const char *name);
int64_t hdf5_check_write(int64_t result, const char *name);

// Why the last call failed, in the library's words. It lasts until the next call of this.
const char *hdf5_error(void);

// A temporary access list without file locks, which some network file systems lack.
hid_t hdf5_file_access(void);

// A handle that lasts like a temporary one. Both 16-bit types are floats, so h5py reads them.
hid_t hdf5_type(Type type);

// A new handle, or a negative number if there is no such dataset.
hid_t hdf5_try_dataset(const Hdf5File *file, const char *path);

// The paths of all links, at any depth, without the first slash.
Names hdf5_all_links(const Hdf5File *file);

// Refuses a dataset of one or two dimensions that lacks a filter, or has parts without values.
void hdf5_require_readable(hid_t dataset, const char *name);

// Reads whole rows of `array->handle` as `type`.
void hdf5_read_rows(hid_t type, const Array *array, int64_t first, int64_t count, void *values);

// The place in the file of the chunk that begins with `row`, or -1.
int64_t hdf5_chunk_offset(hid_t dataset, int64_t row);
