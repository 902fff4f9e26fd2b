#include "tests/support/attention.h"
#include "tests/support/check.h"

int main(void) {
    device_close(check_open_gpu());
    attention_check("cuda");
    return 0;
}
