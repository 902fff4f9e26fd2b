// A thread on each rank that turns any rank's failure into one message and the end of all ranks,
// and that ends a job which has stopped making progress.
#pragma once

#include "runtime/fail.h"

#include <stdint.h>

// Ends the job once no rank has made progress for `seconds`. 0 turns that off, as it is at first.
void sentinel_set_timeout(double seconds);

// Progress: this rank's main thread is starting step `step`.
void sentinel_step(int64_t step);

// Progress within work that can outlast the timeout: call it for each chunk, from any thread.
void sentinel_tick(void);

// Brackets a wait for other ranks or for the device, so that a stall can be named. `operation`
// must outlive the job.
void sentinel_wait_begin(const char *operation, bool collective);
void sentinel_wait_end(void);

// Has `poll` called a few times a second, from the sentinel's thread; NULL stops that.
void sentinel_set_poll(void (*poll)(void *), void *context);

// For world.c and fail.c.
void sentinel_start(bool with_peers);
void sentinel_stop(void);
__attribute__((noreturn)) void sentinel_end_job(const Failure *failure);
