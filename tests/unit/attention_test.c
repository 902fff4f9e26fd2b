#include "mlp/ops/kernels/attention.h"
#include "tests/support/attention.h"
#include "tests/support/check.h"

#include <float.h>

// On both sides of each bucket's start, as far as a long double can tell them apart.
static void check_time_buckets(void) {
    for (int bucket = 1; bucket < TIME_BUCKETS; bucket++) {
        long double start = expl(0.301L * bucket);
        int64_t margin = (int64_t)(start * 4096 * LDBL_EPSILON), edge = (int64_t)ceill(start);
        for (int64_t gap = edge - 1 - margin; gap <= edge + margin; gap += 1 + 2 * margin) {
            int expected = (int)(logl((long double)gap) / 0.301L);
            CHECK(time_bucket(gap - 9, -9) == expected && time_bucket(3, gap + 3) == expected);
        }
    }
    CHECK(time_bucket(5, 5) == 0 && time_bucket(INT64_MIN, INT64_MAX) == TIME_BUCKETS - 1);
}

int main(void) {
    check_time_buckets();
    attention_check("cpu");
    return 0;
}
