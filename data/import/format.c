#include "data/import/format.h"

#include "data/generated/generator.h"
#include "runtime/base/files.h"

#include <sys/stat.h>
#include <unistd.h>

bool format_is_stream(const char *path) {
    struct stat status;
    return strcmp(path, "-") == 0 ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

static bool has_at(int descriptor, int64_t offset, const char *magic) {
    char found[16];
    size_t length = strlen(magic);
    return pread(descriptor, found, length, offset) == (ssize_t)length &&
           memcmp(found, magic, length) == 0;
}

static Format by_content(int descriptor, const char *path) {
    for (int64_t offset = 0; offset < file_size(path); offset = MAX(2 * offset, 512)) {
        if (has_at(descriptor, offset, "\x89HDF\r\n\x1a\n")) { // perhaps after a user's block
            return FORMAT_HDF5;
        }
    }
    if (has_at(descriptor, 0, "PAR1\x15") || text_ends_with(path, ".parquet")) {
        return FORMAT_PARQUET;
    }
    if (has_at(descriptor, 0, "\x93NUMPY")) {
        return FORMAT_NPY;
    }
    if (has_at(descriptor, 0, "PK\3\4") && text_ends_with(path, ".npz")) {
        return FORMAT_NPZ;
    }
    // Raw rows begin with a label of 32 bits, and no text of any encoding begins so.
    uint32_t first = UINT32_MAX;
    bool raw = pread(descriptor, &first, sizeof first, 0) == sizeof first && first <= 1;
    return raw ? FORMAT_BINARY : FORMAT_TEXT;
}

Format format_detect(const char *path) {
    if (generator_is_named(path)) {
        return FORMAT_GENERATED;
    }
    if (format_is_stream(path)) {
        return FORMAT_TEXT;
    }
    int descriptor = file_open_input(path);
    Format format = by_content(descriptor, path);
    file_close(descriptor);
    return format;
}
