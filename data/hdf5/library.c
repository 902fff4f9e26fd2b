#include "data/hdf5/library.h"

#include "runtime/base/files.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t library_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static hid_t temporaries[32], *next_temporary = temporaries;

static void unlock(void *first_temporary) {
    while (next_temporary > (hid_t *)first_temporary) {
        H5Idec_ref(*--next_temporary);
    }
    pthread_mutex_unlock(&library_lock);
}

bool hdf5_lock(void) {
    pthread_mutex_lock(&library_lock);
    fail_push(unlock, next_temporary);
    return H5Eset_auto2(H5E_DEFAULT, NULL, NULL) >= 0; // the library prints no errors itself
}

void hdf5_unlock(UNUSED const bool *locked) {
    fail_pop();
}

hid_t hdf5_temporary(hid_t handle) {
    REQUIRE(next_temporary < temporaries + COUNT_OF(temporaries));
    *next_temporary = handle;
    next_temporary += handle >= 0;
    return handle;
}

static void close_held(void *handle, UNUSED void *unused) {
    HDF5_LOCKED;
    H5Idec_ref((hid_t)handle);
}

hid_t hdf5_hold(hid_t handle) {
    if (handle >= 0) {
        scope_hold(scope_current(), close_held, (void *)handle, NULL); // NOLINT(*-int-to-ptr)
    }
    return handle;
}

int hdf5_release(hid_t handle) {
    scope_forget(close_held, (void *)handle); // NOLINT(*-int-to-ptr)
    return H5Idec_ref(handle);
}

ShortString hdf5_version(void) {
    HDF5_LOCKED;
    unsigned major, minor, release;
    ShortString version;
    H5get_libversion(&major, &minor, &release);
    snprintf(version.chars, sizeof version.chars, "%u.%u.%u", major, minor, release);
    return version;
}

hid_t hdf5_file_access(void) {
    hid_t access = hdf5_temporary(H5Pcreate(H5P_FILE_ACCESS));
    H5Pset_file_locking(access, false, true);
    return access;
}

hid_t hdf5_type(Type type) {
    const hid_t types[] = {
        [TYPE_I8] = H5T_STD_I8LE,   [TYPE_I16] = H5T_STD_I16LE, [TYPE_I32] = H5T_STD_I32LE,
        [TYPE_I64] = H5T_STD_I64LE, [TYPE_U8] = H5T_STD_U8LE,   [TYPE_U16] = H5T_STD_U16LE,
        [TYPE_U32] = H5T_STD_U32LE, [TYPE_U64] = H5T_STD_U64LE, [TYPE_F32] = H5T_IEEE_F32LE,
        [TYPE_F64] = H5T_IEEE_F64LE};
    if (type != TYPE_BF16 && type != TYPE_F16) {
        return types[type];
    }
    hid_t handle = hdf5_temporary(H5Tcopy(H5T_IEEE_F32LE));
    size_t exponent = type == TYPE_BF16 ? 8 : 5;
    H5Tset_fields(handle, 15, 15 - exponent, exponent, 0, 15 - exponent);
    H5Tset_precision(handle, 16);
    H5Tset_size(handle, 2);
    H5Tset_ebias(handle, ((size_t)1 << (exponent - 1)) - 1);
    return handle;
}

// What the library's stack of errors says about the last call.
typedef struct Hdf5Cause {
    char text[256];
    int system_error; // or 0
    bool too_new, nothing_there;
} Hdf5Cause;

// The innermost error comes first. The library gives the system's errors and, in places, unknown
// versions only as text.
static herr_t note_error(unsigned depth, const H5E_error2_t *error, void *context) {
    Hdf5Cause *cause = context;
    const char *number = strstr(error->desc, "errno = ");
    if (number && !cause->system_error) {
        cause->system_error = (int)strtol(number + strlen("errno = "), NULL, 10);
    }
    if (depth == 0 || strstr(error->desc, "required filter")) {
        snprintf(cause->text, sizeof cause->text, "%.*s", (int)strcspn(error->desc, "\n"),
                 error->desc);
    }
    if (depth == 0) {
        cause->too_new = strstr(error->desc, "bad version number for") ||
                         strstr(error->desc, "bad superblock version");
        cause->nothing_there = error->min_num == H5E_NOTFOUND || error->min_num == H5E_BADTYPE;
    }
    return 0;
}

static Hdf5Cause last_cause(void) {
    Hdf5Cause cause = {.text = "unknown cause"};
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, note_error, &cause);
    return cause;
}

const char *hdf5_error(void) {
    static Hdf5Cause cause;
    cause = last_cause();
    return cause.system_error ? strerror(cause.system_error) : cause.text;
}

int64_t hdf5_check_read(int64_t result, const char *name) {
    if (result >= 0) {
        return result;
    }
    Hdf5Cause cause = last_cause();
    if (cause.system_error && cause.system_error != EINVAL) { // as from an address past all bounds
        errno = cause.system_error;
        file_fail_to_read(name);
    }
    if (cause.too_new) {
        fail(EXIT_INPUT,
             "%s: the file needs a newer HDF5 library than this program's %s (%s); save it "
             "without libver=\"latest\", or build dlrm with a newer HDF5",
             name, hdf5_version().chars, cause.text);
    }
    if (strstr(cause.text, "already open for write")) {
        fail(EXIT_INPUT, "%s: another program is writing this file, or did not close it", name);
    }
    fail(EXIT_INPUT, "%s: the HDF5 file is cut short or damaged (%s)", name, cause.text);
}

int64_t hdf5_check_write(int64_t result, const char *name) {
    if (result < 0) {
        fail(EXIT_ERROR, "%s: cannot write: %s", name, hdf5_error());
    }
    return result;
}

hid_t hdf5_try_dataset(const Hdf5File *file, const char *path) {
    hid_t dataset = H5Dopen2(file->id, path, H5P_DEFAULT);
    Hdf5Cause cause = last_cause();
    return cause.nothing_there && !cause.system_error ? dataset
                                                      : hdf5_check_read(dataset, file->name);
}
