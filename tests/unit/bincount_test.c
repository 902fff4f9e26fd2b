#include "tests/support/bincounts.h"

#include <omp.h>

int main(void) {
    omp_set_num_threads(3);
    bincounts_check("cpu");
    return 0;
}
