// A way for ranks to fail together and live on. They hold a roll call before each collective. A
// rank that has failed answers the next one with its failure, so the others fail there too, and no
// rank is left in a collective.
#pragma once

#include "runtime/base/fail.h"

#include <stdint.h>

typedef struct RollCall {
    const void *mpi; // the address of an MPI_Comm
    int rank, size;
    int64_t device_calls; // collectives that this rank has queued on a device
    bool has_failed;      // the ranks know of a failure
    Failure waiting;      // unless its status is 0, this rank brings it to the next roll call
    // A rank did not answer, or a device waits for a collective that some rank never queued. No
    // collective may follow, and the device's work may never end.
    bool broken;
    int64_t answers[4]; // MPI writes them, even after a wait has been given up
} RollCall;

// Before new work.
static inline void roll_call_reset(RollCall *call) {
    *call = (RollCall){.mpi = call->mpi, .rank = call->rank, .size = call->size};
}

// Waits for all ranks, and fails if one of them has.
void roll_call_attend(RollCall *call);

// Tells the others of this rank's failure, unless they know of one, and replaces it with that of
// the lowest rank that has failed. If they have not come after `seconds`, the roll call is broken.
void roll_call_report(RollCall *call, Failure *failure, double seconds);

// Returns once all ranks leave. Until then, each roll call of the others fails.
void roll_call_leave(RollCall *call);
