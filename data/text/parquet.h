// Parquet is read by Apache Arrow, in a helper program that prints it as CSV.
#pragma once

#include <sys/types.h>

// The helper puts one of these and a colon before each column's name.
enum {
    KIND_TEXT = 't',
    KIND_NUMBER = 'n',
    KIND_TEXT_LIST = 'T',
    KIND_NUMBER_LIST = 'N',
    KIND_OTHER = 'x'
};

#define PARQUET_LIST_SEPARATOR "\x1f"

typedef struct Helper {
    pid_t process; // 0 once it has ended
    int output, errors;
} Helper;

// The caller reads `output`, and closes it.
Helper parquet_start(const char *path);

// At the end of the output: waits for the helper, and fails with its message if it failed.
void parquet_finish(Helper *helper, const char *path);

// Ends a helper whose output is no longer wanted.
void parquet_abandon(Helper *helper);
