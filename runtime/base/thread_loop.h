// Loops that OpenMP's threads share only where that is worth it.
#pragma once

#include <omp.h>

// Runs a `for` statement. OpenMP's own `if` clause would still set up a team of one, with an
// allocation and a system call, which takes longer than scoring a row.
#define THREADS_IF(condition, ...)                  \
    if ((condition) && omp_get_max_threads() > 1) { \
        _Pragma("omp parallel for") __VA_ARGS__     \
    } else {                                        \
        __VA_ARGS__                                 \
    }
