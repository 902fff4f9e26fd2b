// Every CUDA op of the model gives what its CPU twin gives.
#include "app/cli/process/job.h"
#include "tests/support/check.h"
#include "tests/support/devices/cases.h"
#include "tests/support/devices/twin.h"

#include <stdlib.h>

// An argument picks one case by its number.
int main(int argc, char **argv) {
    device_close(check_open_gpu());
    const Comm *comm = job_join();
    twin_register(backend_find("cuda"), 1);
    for (const ModelCase *model_case = model_cases; model_case->settings; model_case++) {
        if (argc > 1 ? model_case - model_cases == strtol(argv[1], NULL, 10)
                     : !model_case->large || comm->size == 1) {
            twin_begin(model_case->settings,
                       strstr(model_case->settings, "precision=") ? 2e-2 : 5e-5);
            case_run(comm, model_case, "twin", "", strstr(model_case->settings, "store=") ? 10 : 2);
        }
    }
    if (argc == 1 && comm->size == 1) { // some ops run only on one rank
        twin_check_coverage();
    }
    job_leave();
    return 0;
}
