// A third type of device, which runs work as late as it may, gives the CPU's bits in both modes.
#include "app/cli/process/job.h"
#include "tests/support/check.h"
#include "tests/support/devices/cases.h"
#include "tests/support/devices/lazy.h"

enum { STEPS = 14 };

int main(void) {
    const Comm *comm = job_join();
    backend_register(lazy_backend());
    for (const ModelCase *model_case = model_cases; model_case->settings; model_case++) {
        if (model_case->large) {
            continue;
        }
        uint64_t expected = case_run(comm, model_case, "cpu", "", STEPS);
        int64_t launches = lazy_graph_launches();
        CHECK_THAT(case_run(comm, model_case, "lazy", "train.mode=eager", STEPS) == expected,
                   "eager: %s", model_case->settings);
        CHECK(lazy_graph_launches() == launches);
        CHECK_THAT(case_run(comm, model_case, "lazy", "", STEPS) == expected, "graph: %s",
                   model_case->settings);
    }
    CHECK(lazy_graph_launches() > STEPS);
    job_leave();
    return 0;
}
