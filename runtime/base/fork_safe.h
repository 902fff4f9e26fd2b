// A mutex that a forked child finds free, with what it guards whole.
#pragma once

#include <pthread.h>

// Defines one. No other lock of ours may be taken within it.
#define FORK_SAFE_MUTEX(name)                                     \
    static pthread_mutex_t name = PTHREAD_MUTEX_INITIALIZER;      \
    static void take_##name(void) {                               \
        pthread_mutex_lock(&(name));                              \
    }                                                             \
    static void give_##name(void) {                               \
        pthread_mutex_unlock(&(name));                            \
    }                                                             \
    __attribute__((constructor)) static void guard_##name(void) { \
        pthread_atfork(take_##name, give_##name, give_##name);    \
    }
