#include "runtime/base/clock.h"

#include <errno.h>
#include <time.h>

double clock_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void clock_sleep(double seconds) {
    struct timespec left = {.tv_sec = (time_t)seconds,
                            .tv_nsec = (long)((seconds - (double)(time_t)seconds) * 1e9)};
    while (nanosleep(&left, &left) != 0 && errno == EINTR) {
    }
}

bool clock_wait(sem_t *semaphore, double seconds) {
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    long long nanoseconds = end.tv_nsec + (long long)(seconds * 1e9);
    end = (struct timespec){.tv_sec = end.tv_sec + nanoseconds / 1000000000,
                            .tv_nsec = nanoseconds % 1000000000};
    return sem_timedwait(semaphore, &end) == 0;
}
