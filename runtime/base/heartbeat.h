// Signs that this process's work is moving, for a watchdog to read. Any thread may give them.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Progress within work that can outlast the timeout: call it for each chunk, where a failure is
// safe, since the thread's observer may fail to stop the work.
void heartbeat_tick(void);
void heartbeat_step(int64_t step); // the step that begins

// Brackets a wait for other ranks or for the device, so that a stall can be named. `operation`
// must be a constant.
void heartbeat_wait_begin(const char *operation, bool collective);
void heartbeat_wait_end(void);

// The seconds without progress that mean a stall. 0 is never, as it is at first.
void heartbeat_set_timeout(double seconds);

// Has heartbeat_poll call `poll`, which fails if it finds a fault; NULL stops that.
void heartbeat_set_poll(void (*poll)(void *), void *context);
void heartbeat_poll(void);

// What heartbeat_tick calls on this thread, or NULL. Returns the one before.
typedef void (*HeartbeatObserver)(void);
HeartbeatObserver heartbeat_observe(HeartbeatObserver observer);

#ifndef __cplusplus
typedef struct Heartbeat {
    _Atomic double timeout;
    _Atomic int64_t ticks, step, collectives; // the last are those that were entered
    const char *_Atomic operation;            // or NULL
} Heartbeat;

extern Heartbeat heartbeat;
#endif
