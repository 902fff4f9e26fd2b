// Every CPU op of the model gives the same bits on one thread and on three.
#include "tests/support/devices/cases.h"
#include "tests/support/devices/twin.h"

#include <omp.h>

int main(void) {
    omp_set_num_threads(1);
    twin_register(backend_find("cpu"), 3);
    for (const ModelCase *model_case = model_cases; model_case->settings; model_case++) {
        if (!model_case->large) {
            twin_begin(model_case->settings, 0);
            case_run(&comm_alone, model_case, "twin", "",
                     strstr(model_case->settings, "store=") ? 10 : 2);
        }
    }
    twin_check_coverage();
    return 0;
}
