#include "tests/support/check.h"
#include "tests/support/rankings.h"

int main(void) {
    device_close(check_open_gpu());

    rankings_check(&comm_alone, "cuda");
    return 0;
}
