#include "tests/support/bincounts.h"
#include "tests/support/check.h"

int main(void) {
    device_close(check_open_gpu());
    bincounts_check("cuda");
    return 0;
}
