#include "app/library/run_control.h"

#include "app/library/call.h"
#include "app/library/job.h"
#include "app/run/progress.h"
#include "runtime/base/clock.h"

typedef struct Controller {
    const char *output; // NULL but on rank 0, which looks for the stop file
    StopReason reason;
    double deadline, next_look, requested; // on the clock
    double grace;
    char state[256]; // these two as RunControl has them
    int64_t valid_step;
    char *valid;
} Controller;

static StopReason stop_requested(void *context) {
    Controller *controller = context;
    double now = clock_seconds();
    if (call_is_asked_to_stop(NULL)) {
        controller->reason = STOP_CALLER;
    } else if (!controller->reason && now >= controller->deadline) {
        controller->reason = STOP_TIME;
    } else if (!controller->reason && controller->output && now >= controller->next_look) {
        controller->reason = run_take_stop_file(controller->output) ? STOP_FILE : STOP_NONE;
        controller->next_look = now + STOP_FILE_SECONDS;
    }
    return controller->reason;
}

static void may_abandon(void *context, double grace, const char *state) {
    Controller *controller = context;
    snprintf(controller->state, sizeof controller->state, "%s", state);
    controller->grace = grace;
    controller->requested = INFINITY;
    job_fail_soon(NULL);
}

// The caller waits for the answer, so its request has no grace.
static void abandon_if_due(void *context) {
    Controller *controller = context;
    if (isinf(controller->grace) || !stop_requested(controller)) {
        return;
    }
    controller->requested = fmin(controller->requested, clock_seconds());
    if (controller->reason == STOP_CALLER ||
        clock_seconds() >= controller->requested + controller->grace) {
        Failure failure = {.status = EXIT_STOPPED, .is_final = true};
        snprintf(failure.message, sizeof failure.message, "stopped by %s %s",
                 stop_reason_name(controller->reason), controller->state);
        job_fail_soon(&failure);
    }
}

static void claimed(void *context) {
    ((Controller *)context)->next_look = 0;
}

static void stepped(void *context, const RunProgress *progress) {
    Controller *controller = context;
    if (progress->valid && progress->valid_step != controller->valid_step) {
        Scope *outer = scope_enter(scope_of(controller));
        Json *brief = metrics_without_curves(progress->valid);
        Json *valid = evaluation_json(progress->valid_step, brief);
        memory_free(controller->valid);
        controller->valid = text_copy(json_line(valid));
        controller->valid_step = progress->valid_step;
        json_free(valid);
        json_free(brief);
        scope_enter(outer);
    }
    *call_progress() = (DlrmProgress){.step = progress->step,
                                      .steps = progress->steps,
                                      .loss = progress->loss,
                                      .valid = controller->valid};
}

void run_control_train(const Comm *comm, const Config *config) {
    double limit = config->train.time_limit;
    Controller *controller = NEW(Controller, 1);
    *controller = (Controller){.output = comm->rank == 0 ? config->output : NULL,
                               .deadline = limit > 0 ? clock_seconds() + limit : INFINITY,
                               .next_look = INFINITY,
                               .grace = INFINITY,
                               .valid_step = -1};
    call_on_tick(abandon_if_due, controller);
    RunControl control = {.context = controller,
                          .stop_requested = stop_requested,
                          .may_abandon = may_abandon,
                          .claimed = claimed,
                          .stepped = stepped};
    if (run_train(comm, config, &control) == EXIT_STOPPED) {
        fail(EXIT_STOPPED, "stopped by %s after step %lld",
             stop_reason_name(comm_max(comm, controller->reason)),
             (long long)call_progress()->step);
    }
}
