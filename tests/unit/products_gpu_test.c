#include "tests/support/check.h"
#include "tests/support/products.h"

int main(void) {
    device_close(check_open_gpu());
    products_check("cuda");
    return 0;
}
