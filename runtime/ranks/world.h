// All the processes of a job.
#pragma once

#include "runtime/ranks/comm.h"

typedef struct World {
    Comm comm;
    int threads;      // this rank's share of its host's cores
    bool cores_idle;  // the launcher has confined the ranks to a few of those
    bool started_mpi; // world_join has, and not the process before
} World;

// Collective. Starts MPI if a launcher has started several processes, or takes the MPI that runs
// already. A process does this once.
World world_join(void);
void world_leave(const World *world); // collective; it ends the MPI that it started

// Warns if the ranks leave cores idle.
void world_warn_of_binding(const World *world);
