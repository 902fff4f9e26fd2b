// Copies past the caches, for data that this core will not read again. They spare the read that an
// ordinary store makes of its line, which is a third of a copy's traffic.
#pragma once

#include "runtime/base/numeric.h"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

enum { LINE_BYTES = 64 };

// Only whole lines are streamed. The ends are copied as usual.
PORTABLE void streaming_copy(char *to, const char *from, size_t bytes) {
    size_t head = MIN(-(uintptr_t)to % LINE_BYTES, bytes), at = head;
#ifdef __x86_64__
    for (size_t end = bytes - (bytes - head) % LINE_BYTES; at < end; at += sizeof(__m128i)) {
        _mm_stream_si128((void *)(to + at), _mm_loadu_si128((const void *)(from + at)));
    }
#endif
    if (head > 0 || at < bytes) {
        memcpy(to, from, head);
        memcpy(to + at, from + at, bytes - at);
    }
}

// Call it before another thread or a device reads what was copied.
PORTABLE void streaming_finish(void) {
#ifdef __x86_64__
    _mm_sfence();
#endif
}
