// The formulas that all devices share, against their definitions in double precision.
#include "embedding/ops/kernels/rows.h"
#include "runtime/base/memory.h"
#include "tests/support/check.h"

static double f16_by_definition(int bits) {
    int exponent = bits >> 10 & 31, mantissa = bits & 1023;
    return (bits >> 15 ? -1 : 1) *
           (exponent ? ldexp(1024 + mantissa, exponent - 25) : ldexp(mantissa, -24));
}

// Every finite value converts both ways, and a value between two goes to the nearer or the even
// one.
static void check_16_bits(Type type) {
    int infinity = type == TYPE_F16 ? 0x7c00 : 0x7f80;
    for (int bits = 0; bits + 1 < infinity; bits++) {
        uint16_t pair[2] = {(uint16_t)bits, (uint16_t)(bits + 1)}, rounded[4];
        float low = typed_load(pair, type, 0), high = typed_load(pair, type, 1);
        CHECK(type != TYPE_F16 || low == f16_by_definition(bits));
        float middle = (float)(((double)low + high) / 2);
        typed_store(rounded, type, 0, -low);
        typed_store(rounded, type, 1, nextafterf(middle, 0));
        typed_store(rounded, type, 2, middle);
        typed_store(rounded, type, 3, nextafterf(middle, INFINITY));
        CHECK(rounded[0] == (bits | 0x8000) && rounded[1] == bits);
        CHECK(rounded[2] == bits + bits % 2 && rounded[3] == bits + 1);
    }
    uint16_t special[2];
    typed_store(special, type, 0, NAN);
    typed_store(special, type, 1, 3.4e38F);
    CHECK(isnan(typed_load(special, type, 0)) && isinf(typed_load(special, type, 1)));
}

static void check_stochastic_rounding(Dice *dice, Type type) {
    for (int trial = 0; trial < 40; trial++) {
        float value = ldexpf(dice_normal(dice), dice_between(dice, -26, 10));
        double sum = 0, farthest = 0;
        for (uint32_t noise = 0; noise < 65536; noise++) {
            float rounded = round_stochastically(value, type, noise);
            uint16_t stored;
            typed_store(&stored, type, 0, rounded);
            CHECK(typed_load(&stored, type, 0) == rounded);
            sum += rounded;
            farthest = fmax(farthest, fabs((double)rounded - value));
        }
        double spacing =
            type == TYPE_BF16 ? fabsf(value) / 128 : fmax(fabsf(value) / 1024, 0x1p-24);
        CHECK(farthest <= spacing);
        CHECK_NEAR(sum / 65536, value, spacing / 30000);
    }
}

// The known answers are those of the Random123 library.
static void check_philox(void) {
    Random4 zero = random_philox(0, 0, 0), ones = random_philox(UINT64_MAX, UINT64_MAX, UINT64_MAX);
    CHECK(zero.bits[0] == 0x6627e8d5 && zero.bits[1] == 0xe169c58d && zero.bits[3] == 0x9b00dbd8);
    CHECK(ones.bits[0] == 0x408f276d && ones.bits[2] == 0xa20bc7c6 && ones.bits[3] == 0x6d5451fd);
}

static void check_distributions(Dice *dice) {
    for (int trial = 0; trial < 100000; trial++) {
        uint32_t bits = trial < 2 ? 0U - (uint32_t)trial : (uint32_t)dice_bits(dice);
        double u = random_uniform(bits);
        CHECK(u > 0 && u < 1);
        CHECK_NEAR(erfc(-random_normal(bits) / sqrt(2)) / 2, u, 1e-6);
        CHECK_NEAR(erf(random_truncated_normal(bits) / sqrt(2)) / erf(sqrt(2)), 2 * u - 1, 2e-6);
        float x = ldexpf((float)u, dice_between(dice, -90, 90));
        CHECK_NEAR(random_log(x), log((double)x), 3e-7 * (1 + fabs(log((double)x))));
    }
}

static void check_exact_sums(Dice *dice) {
    ExactSum sum = {{0}};
    float terms[1000];
    for (int i = 0; i < COUNT_OF(terms); i++) {
        terms[i] = ldexpf(dice_normal(dice), dice_between(dice, -140, 100));
        exact_add(&sum, terms[i]);
    }
    exact_add(&sum, 0x1.8p-130F);
    for (int i = 0; i < COUNT_OF(terms); i++) {
        exact_add(&sum, -terms[i * 7 % COUNT_OF(terms)]);
    }
    CHECK(exact_value(&sum) == 0x1.8p-130);
}

static void check_finiteness(void) {
    const float values[] = {NAN, -INFINITY, INFINITY, -3.4028234e38F, 1e-45F, 0};
    for (int i = 0; i < 8 * COUNT_OF(values); i++) {
        Float8 o = {{3.4028234e38F, -1, 2, 3, 4, 5, 6, 7}};
        o.v[i % 8] = values[i / 8];
        CHECK(float8_is_finite(o) == (isfinite(values[i / 8]) != 0));
    }
}

int main(void) {
    Dice dice = {.state = 1};
    for (Type type = TYPE_BF16; type <= TYPE_F16; type++) {
        check_16_bits(type);
        check_stochastic_rounding(&dice, type);
    }
    check_finiteness();
    check_philox();
    check_distributions(&dice);
    check_exact_sums(&dice);
    return 0;
}
