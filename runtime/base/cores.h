// The cores that this process may use.
#pragma once

#include <sched.h>
#include <stdbool.h>

cpu_set_t cores_allowed(void);

// Lets the calling thread use `cores`, after the threads that the step waits for.
void cores_work_in_background(const cpu_set_t *cores);

// The threads that a process should run, given the cores of each of the host's `count` ranks.
int cores_share(const cpu_set_t *ranks, int count, int mine);

// Whether the ranks together are confined to half of their launcher's cores, or fewer.
bool cores_left_idle(const cpu_set_t *ranks, int count);
