// Host memory that grows in place: addresses are reserved first, and pages are added later.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { HUGE_PAGE_BYTES = 2 << 20 };

// The most addresses that one array may take: a quarter of `ulimit -v`, or SIZE_MAX.
size_t pages_most_reserved(void);

// Reserves up to *bytes of addresses, aligned to a huge page, and lowers *bytes to what it got.
char *pages_reserve(size_t *bytes);

// Makes bytes `from` up to `to`, both multiples of a huge page, usable and zero. False means that
// the host has no room for them.
bool pages_commit(char *base, size_t from, size_t to);
void pages_release(char *base, size_t bytes);

// Leaves room for this many processes of the host to grow at the same time.
void pages_share_host(int ranks);
