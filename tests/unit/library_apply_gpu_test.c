// A model on the GPU takes deltas while other threads score, and capture and replay graphs.
#include "tests/support/check.h"
#include "tests/support/live.h"

#include <stdlib.h>

int main(void) {
    device_close(check_open_gpu());
    setenv("XDG_CACHE_HOME", check_directory(), 1);
    check_live_models("cuda", true);
    return 0;
}
