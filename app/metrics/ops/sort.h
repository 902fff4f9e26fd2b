#pragma once

#include <stddef.h>
#include <stdint.h>

// Sorts items of 4, 8 or 16 bytes in host memory, stably and on all threads, by the little-endian
// number in their bytes from `first_byte` up to `end_byte`. It overwrites `spare`, which is as
// large.
void radix_sort(void *items, void *spare, int64_t count, size_t size, size_t first_byte,
                size_t end_byte);
