#pragma once

#include "runtime/ranks/comm.h"

// Ranks seeded tables on a device, in every store, and holds the results to a search in float64 and
// to the bits of one CPU rank that has the rows in another order.
void rankings_check(const Comm *comm, const char *device);
