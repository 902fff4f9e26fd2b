#include "data/import/format.h"

#include "data/generated/generator.h"
#include "runtime/base/files.h"

#include <sys/stat.h>
#include <unistd.h>

bool format_is_frame(const char *path) {
    return text_starts_with(path, FRAME_PREFIX) && !file_exists(path);
}

bool format_is_stream(const char *path) {
    struct stat status;
    return strcmp(path, "-") == 0 || format_is_frame(path) ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

static bool has_at(int descriptor, int64_t offset, const char *magic) {
    char found[16];
    size_t length = strlen(magic);
    return pread(descriptor, found, length, offset) == (ssize_t)length &&
           memcmp(found, magic, length) == 0;
}

// Parquet, Feather as a file or a stream, ORC, and JSON Lines, which pyarrow unpacks by their
// names.
static bool is_for_arrow(int descriptor, const char *path) {
    return has_at(descriptor, 0, "PAR1\x15") || text_ends_with(path, ".parquet") ||
           (has_at(descriptor, 0, "ARROW1") && (has_at(descriptor, file_size(path) - 6, "ARROW1") ||
                                                has_at(descriptor, 8, "\xff\xff\xff\xff"))) ||
           (has_at(descriptor, 0, "\xff\xff\xff\xff") &&
            TEXT_ANY(text_ends_with, path, ".arrow", ".arrows", ".ipc", ".feather")) ||
           (has_at(descriptor, 0, "ORC") &&
            (text_ends_with(path, ".orc") || has_at(descriptor, file_size(path) - 5, "\3ORC"))) ||
           has_at(descriptor, 0, "{\"") || has_at(descriptor, 0, "\xef\xbb\xbf{\"") ||
           TEXT_ANY(text_ends_with, path, ".jsonl", ".jsonl.gz", ".jsonl.zst", ".ndjson",
                    ".ndjson.gz", ".ndjson.zst", ".json.gz", ".json.zst");
}

static Format by_content(int descriptor, const char *path) {
    for (int64_t offset = 0; offset < file_size(path); offset = MAX(2 * offset, 512)) {
        if (has_at(descriptor, offset, "\x89HDF\r\n\x1a\n")) { // perhaps after a user's block
            return FORMAT_HDF5;
        }
    }
    if (is_for_arrow(descriptor, path)) {
        return FORMAT_ARROW;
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
        return format_is_frame(path) ? FORMAT_FRAME : FORMAT_TEXT;
    }
    int descriptor = file_open_input(path);
    Format format = by_content(descriptor, path);
    file_close(descriptor);
    return format;
}
