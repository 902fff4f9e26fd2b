#include "app/library/job.h"

#include "app/library/call.h"
#include "app/platform/placement.h"
#include "runtime/base/parallel.h"
#include "runtime/ranks/roll_call.h"
#include "runtime/ranks/world.h"

#define ANSWER_SECONDS 30.0 // that a rank which has failed waits for the others

typedef enum Membership { JOB_NOT_JOINED, JOB_JOINED, JOB_LEFT } Membership;

static struct {
    pthread_mutex_t lock; // for all of this
    Membership membership;
    World world;
    RollCall roll_call;
    bool busy; // a call is at work on several ranks
} job = {.lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local RollCall *own_roll_call; // within job_run_together, on several ranks

typedef struct JoinCall {
    int *rank, *ranks;
} JoinCall;

static void join(void *context) {
    const JoinCall *call = context;
    const Comm *comm = &job.world.comm;
    mutex_take(&job.lock);
    if (job.membership == JOB_NOT_JOINED) {
        job.world = world_join();
        job.roll_call = (RollCall){.mpi = comm->mpi, .rank = comm->rank, .size = comm->size};
        job.world.comm.roll_call = comm->size > 1 ? &job.roll_call : NULL;
        job.membership = JOB_JOINED;
        call_share_cores(job.world.threads);
        placement_keep_place(comm);
    }
    if (job.membership == JOB_LEFT) {
        fail(EXIT_INPUT, "this process has left its job, and cannot join it again");
    }
    *(call->rank ? call->rank : &(int){0}) = comm->rank;
    *(call->ranks ? call->ranks : &(int){0}) = comm->size;
    fail_pop();
}

DlrmStatus dlrm_job_join(int *rank, int *ranks) {
    return call_run(NULL, join, &(JoinCall){.rank = rank, .ranks = ranks});
}

static void check_ready(void) {
    if (job.busy) {
        fail(EXIT_INPUT, "a job of several ranks trains one run at a time");
    }
    if (job.roll_call.broken) {
        fail(EXIT_ERROR, "the ranks have lost each other in an earlier failure; exit, and the "
                         "launcher ends the job");
    }
}

static void leave(UNUSED void *unused) {
    mutex_take(&job.lock);
    if (job.membership == JOB_JOINED && job.world.comm.mpi) {
        check_ready();
        roll_call_leave(&job.roll_call);
        world_leave(&job.world);
        job.membership = JOB_LEFT;
    }
    fail_pop();
}

DlrmStatus dlrm_job_leave(void) {
    return call_run(NULL, leave, NULL);
}

const Comm *job_ranks(void) {
    pthread_mutex_lock(&job.lock);
    const Comm *comm = job.membership == JOB_JOINED ? &job.world.comm : &comm_alone;
    pthread_mutex_unlock(&job.lock);
    return comm;
}

typedef struct JointWork {
    void (*body)(void *);
    void *context;
} JointWork;

// The first barrier waits without a limit for ranks that come late.
static void work_together(void *context) {
    const JointWork *work = context;
    comm_barrier(&job.world.comm);
    if (job.world.comm.rank == 0) {
        world_warn_of_binding(&job.world);
    }
    work->body(work->context);
    comm_barrier(&job.world.comm);
}

static void end_joint_work(UNUSED void *unused) {
    pthread_mutex_lock(&job.lock);
    job.busy = false;
    own_roll_call = NULL;
    pthread_mutex_unlock(&job.lock);
}

static void begin_joint_work(void) {
    mutex_take(&job.lock);
    check_ready();
    job.busy = true;
    own_roll_call = &job.roll_call;
    roll_call_reset(own_roll_call);
    fail_pop();
}

void job_run_together(void (*body)(void *), void *context) {
    if (job_ranks()->size == 1) {
        body(context);
        return;
    }
    begin_joint_work();
    fail_push(end_joint_work, NULL);
    Scope *scope = scope_open();
    scope_close(scope);
    Failure failure;
    if (!scope_run(scope, work_together, &(JointWork){.body = body, .context = context},
                   &failure)) {
        roll_call_report(own_roll_call, &failure, ANSWER_SECONDS);
        if (own_roll_call->broken) {
            scope_move(scope, NULL); // freeing it could wait for ever
        }
        fail_with(&failure);
    }
    fail_pop();
}

static void refuse(void *reason) {
    CALL_REQUIRE(reason, "reason");
    fail(EXIT_INPUT, "%s", (const char *)reason);
}

static void refuse_together(void *reason) {
    job_run_together(refuse, reason);
}

DlrmStatus dlrm_job_refuse(const char *reason) {
    return call_run(NULL, refuse_together, (void *)reason);
}

void job_fail_soon(const Failure *failure) {
    if (own_roll_call && own_roll_call->device_calls > 0) {
        own_roll_call->waiting = failure ? *failure : (Failure){0};
    } else if (failure) {
        fail_with(failure);
    }
}
