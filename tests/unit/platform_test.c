// A process that stays on the CPU does not load cuBLAS, and one that would open a GPU finds it.
#include "app/platform/platform.h"
#include "tests/support/check.h"

#include <link.h>

static int is_cublas(struct dl_phdr_info *library, UNUSED size_t size, UNUSED void *context) {
    return strstr(library->dlpi_name, "libcublasLt") != NULL;
}

int main(void) {
    CHECK(!dl_iterate_phdr(is_cublas, NULL));
    const Backend *cuda = backend_find("cuda");
    if (cuda) {
        cuda->load_libraries();
        CHECK(dl_iterate_phdr(is_cublas, NULL));
    }
    return 0;
}
