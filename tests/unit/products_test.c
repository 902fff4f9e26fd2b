#include "tests/support/products.h"

int main(void) {
    products_check("cpu");
    return 0;
}
