// Stands in for libFuzzer: runs a target on each file of a directory, and on each of its prefixes
// that ends a line.
#include "runtime/base/files.h"
#include "runtime/base/memory.h"
#include "tests/fuzz/target.h"

int main(int argc, char **argv) {
    AUTO(names_free) Names files = argc == 2 ? file_list(argv[1]) : (Names){0};
    for (int i = 0; i < files.count; i++) {
        size_t length;
        AUTO_FREE char *bytes = file_read(files.items[i], 1 << 20, &length);
        for (size_t end = 1; end <= length; end++) {
            if (end == length || bytes[end - 1] == '\n') {
                LLVMFuzzerTestOneInput((const uint8_t *)bytes, end);
            }
        }
    }
    bool replayed = files.count > 0;
    return !replayed;
}
