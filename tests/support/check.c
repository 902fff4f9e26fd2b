#include "tests/support/check.h"

#include "runtime/base/files.h"
#include "runtime/base/random.h"
#include "runtime/base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char *directory;

static void remove_directory(void) {
    if (directory) {
        file_remove(directory);
    }
}

void check_fail(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%d: check failed: ", file, line);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    fflush(stdout);
    remove_directory();
    _exit(1);
}

void check_near(const char *file, int line, const char *name, double value, double expected,
                double tolerance) {
    if (!(fabs(value - expected) <= tolerance)) {
        check_fail(file, line, "%s is %.12g, not %.12g within %g", name, value, expected,
                   tolerance);
    }
}

void check_fails(const char *file, int line, void (*body)(void *), void *context, ExitStatus status,
                 const char *part) {
    Failure failure;
    if (scope_try(body, context, &failure)) {
        check_fail(file, line, "expected a failure with \"%s\"", part);
    }
    if (failure.status != status || !strstr(failure.message, part)) {
        check_fail(file, line, "expected status %d with \"%s\", got %d: %s", status, part,
                   failure.status, failure.message);
    }
}

uint64_t dice_bits(Dice *dice) {
    dice->state += 0x9e3779b97f4a7c15ULL;
    return hash_mix(dice->state);
}

int dice_between(Dice *dice, int least, int most) {
    return (int)(least + (int64_t)(dice_bits(dice) % (uint64_t)((int64_t)most - least + 1)));
}

float dice_normal(Dice *dice) {
    return random_normal((uint32_t)dice_bits(dice));
}

const char *check_directory(void) {
    if (!directory) {
        const char *parent = getenv("TMPDIR");
        directory = text_format("%s/dlrm-test-XXXXXX", parent ? parent : "/tmp");
        CHECK(mkdtemp(directory));
        atexit(remove_directory);
    }
    return directory;
}

Device *check_open_gpu(void) {
    const char *why = "this build has no CUDA";
#ifdef DLRM_CUDA
    if (device_cuda_ops.count(&why) > 0) {
        return device_open(&device_cuda_ops, 0);
    }
#endif
    printf("skipped: %s\n", why);
    exit(TEST_SKIPPED);
}
