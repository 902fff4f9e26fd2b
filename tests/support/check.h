// Assertions and seeded random choices for the unit tests. A failed check ends the test.
#pragma once

#include "runtime/base/fail.h"
#include "runtime/device/device.h"

enum { TEST_SKIPPED = 77 };

#define CHECK(condition) CHECK_THAT(condition, "%s", #condition)
#define CHECK_THAT(condition, ...) \
    ((condition) ? (void)0 : check_fail(__FILE__, __LINE__, __VA_ARGS__))
#define CHECK_NEAR(value, expected, tolerance) \
    check_near(__FILE__, __LINE__, #value, value, expected, tolerance)

// body(context) must fail with `status` and a message that contains `part`.
#define CHECK_FAILS(body, context, status, part) \
    check_fails(__FILE__, __LINE__, body, context, status, part)

__attribute__((noreturn, format(printf, 3, 4))) void check_fail(const char *file, int line,
                                                                const char *format, ...);
void check_near(const char *file, int line, const char *name, double value, double expected,
                double tolerance);
void check_fails(const char *file, int line, void (*body)(void *), void *context, ExitStatus status,
                 const char *part);

// A stream of random choices. {seed} starts one.
typedef struct Dice {
    uint64_t state;
} Dice;

uint64_t dice_bits(Dice *dice);
int dice_between(Dice *dice, int least, int most); // both included
float dice_normal(Dice *dice);

// A new directory that is removed when the test ends.
const char *check_directory(void);

// The first GPU. Without one, or in a build without CUDA, the test ends as skipped.
Device *check_open_gpu(void);
