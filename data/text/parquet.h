// Parquet is read by Apache Arrow, in a helper program that prints it as CSV.
#pragma once

#include <math.h>
#include <stdbool.h>
#include <sys/types.h>

// The helper puts one of these and a colon before each column's name: in capitals for a list.
enum {
    KIND_TEXT = 't',
    KIND_INTEGER = 'n',
    KIND_FLOAT16 = 'h',
    KIND_FLOAT32 = 'f',
    KIND_FLOAT64 = 'd',
    KIND_OTHER = 'x'
};

static inline bool kind_is_list(char kind) {
    return kind >= 'A' && kind <= 'Z';
}

// The magnitude from which numbers of this kind skip whole numbers; 0 if it is not numbers.
static inline double kind_exact_limit(char kind) {
    switch (kind | 0x20) {
    case KIND_INTEGER:
        return INFINITY;
    case KIND_FLOAT16:
        return 0x1p11;
    case KIND_FLOAT32:
        return 0x1p24;
    case KIND_FLOAT64:
        return 0x1p53;
    default:
        return 0;
    }
}

#define PARQUET_LIST_SEPARATOR "\x1f"

typedef struct ParquetHelper {
    pid_t process; // 0 once it has ended
    int output, errors;
} ParquetHelper;

// Returns `output`, for the caller to read. The current scope holds the descriptors, and kills a
// helper that is still running when it is freed.
int parquet_start(ParquetHelper *helper, const char *path);

// At the end of the output: waits for the helper, and fails with its message if it failed.
void parquet_finish(ParquetHelper *helper, const char *path);
