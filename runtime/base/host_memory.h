// How much memory the host has for this process.
#pragma once

#include <stddef.h>

// Bytes that this process can still take, by the host, its control group and `ulimit -d`.
size_t memory_available(void);

// The most resident memory that this process has held.
size_t memory_peak(void);
