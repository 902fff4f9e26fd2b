#pragma once

#include <semaphore.h>
#include <stdbool.h>

// Seconds on a clock that never goes back.
double clock_seconds(void);

void clock_sleep(double seconds);

// Sleeps for at most that long, and returns true as soon as it can take the semaphore.
bool clock_wait(sem_t *semaphore, double seconds);
