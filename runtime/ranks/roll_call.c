#include "runtime/ranks/roll_call.h"

#include "runtime/base/clock.h"

#include <math.h>
#include <mpi.h>

#define NAP_SECONDS 0.002

// Each is the most that any rank has.
enum { FAILED, STAYING, DEVICE_CALLS, MINUS_DEVICE_CALLS, ANSWERS };

static MPI_Comm mpi_of(const RollCall *call) {
    return *(const MPI_Comm *)call->mpi;
}

static void answer(RollCall *call, bool failed, bool staying, MPI_Request *request) {
    call->answers[FAILED] = failed ? call->size - call->rank : 0;
    call->answers[STAYING] = staying;
    call->answers[DEVICE_CALLS] = call->device_calls;
    call->answers[MINUS_DEVICE_CALLS] = -call->device_calls;
    MPI_Iallreduce(MPI_IN_PLACE, call->answers, ANSWERS, MPI_INT64_T, MPI_MAX, mpi_of(call),
                   request);
}

static void share_failure(RollCall *call, Failure *failure) {
    int teller = call->size - (int)call->answers[FAILED];
    Failure told = *failure;
    MPI_Bcast(&told, sizeof told, MPI_BYTE, teller, mpi_of(call));
    *failure = told;
    if (teller > 0) {
        snprintf(failure->message, sizeof failure->message, "rank %d: %.2000s", teller,
                 told.message);
    }
    failure->is_final = call->has_failed = true;
    call->broken = call->answers[DEVICE_CALLS] != -call->answers[MINUS_DEVICE_CALLS];
}

void roll_call_attend(RollCall *call) {
    MPI_Request request;
    answer(call, call->waiting.status != EXIT_DONE, true, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (call->answers[FAILED]) {
        Failure failure = call->waiting;
        share_failure(call, &failure);
        fail_with(&failure);
    }
}

// The others may be long at work, and this leaves them its core.
static void answer_with(RollCall *call, Failure *failure, bool staying, double seconds) {
    MPI_Request request;
    int done = 0;
    answer(call, true, staying, &request);
    for (double end = clock_seconds() + seconds; !done && clock_seconds() < end;) {
        clock_sleep(NAP_SECONDS);
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    }
    call->broken = !done; // NOLINT(*MPI-Checker): a collective's request cannot be freed
    if (done) {
        share_failure(call, failure);
    }
}

void roll_call_report(RollCall *call, Failure *failure, double seconds) {
    if (!call->has_failed) {
        answer_with(call, failure, true, seconds);
    }
}

void roll_call_leave(RollCall *call) {
    roll_call_reset(call);
    do {
        Failure failure = {.status = EXIT_ERROR,
                           .message = "a process has left the job; all must make the same calls"};
        answer_with(call, &failure, false, INFINITY);
    } while (call->answers[STAYING]);
}
