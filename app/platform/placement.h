// Whether the ranks of a job can each have a device of one type.
#pragma once

#include "runtime/device/device.h"
#include "runtime/ranks/comm.h"

typedef struct RankDevice {
    int count;               // of its host's, as DeviceOps.count gives it
    uint64_t identity;       // of the one that it would take
    char host[72], why[184]; // `why` is empty if that one can be used
} RankDevice;

typedef struct Placement {
    char *obstacle; // to be freed; NULL if there is none
    // The job was not meant for such devices: no rank has one, or there are at least two ranks for
    // each. Any other obstacle is a fault, which moving to the CPU would hide.
    bool cpu_will_do;
} Placement;

Placement placement_judge(const RankDevice *ranks, int count, bool may_share);

// Collective. Sets *ordinal to the device of this rank's place within its host.
Placement placement_find(const Comm *comm, const DeviceOps *ops, bool may_share, int *ordinal);

// From now on, what this process does alone also takes the device of its place in this job.
void placement_keep_place(const Comm *job);
