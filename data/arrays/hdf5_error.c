// What the library's stack of errors says about a call that failed.
#include "data/arrays/hdf5.h"

#include "runtime/base/fail.h"
#include "runtime/base/files.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

bool hdf5_found_nothing(void) {
    Hdf5Cause cause = last_cause();
    return cause.nothing_there && !cause.system_error;
}

void hdf5_fail_to_read(const char *name) {
    Hdf5Cause cause = last_cause();
    if (cause.system_error && cause.system_error != EINVAL) { // as from an address past all bounds
        errno = cause.system_error;
        file_fail_to_read(name);
    }
    if (cause.too_new) {
        unsigned major, minor, release;
        H5get_libversion(&major, &minor, &release);
        fail(EXIT_INPUT,
             "%s: the file needs a newer HDF5 library than this program's %u.%u.%u (%s); save it "
             "without libver=\"latest\", or build dlrm with a newer HDF5",
             name, major, minor, release, cause.text);
    }
    if (strstr(cause.text, "already open for write")) {
        fail(EXIT_INPUT, "%s: another program is writing this file, or did not close it", name);
    }
    fail(EXIT_INPUT, "%s: the HDF5 file is cut short or damaged (%s)", name, cause.text);
}
