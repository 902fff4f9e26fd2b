// On the GPU, graphs and eager work, overlapped or one stage at a time, give the same bits.
#include "tests/support/check.h"
#include "tests/support/devices/cases.h"

enum { STEPS = 20 };

int main(void) {
    device_close(check_open_gpu());
    for (const ModelCase *model_case = model_cases; model_case->settings; model_case++) {
        uint64_t expected =
            case_run(&comm_alone, model_case, "cuda", "train.mode=eager train.profile=true", STEPS);
        CHECK_THAT(case_run(&comm_alone, model_case, "cuda", "", STEPS) == expected, "%s",
                   model_case->settings);
    }
    return 0;
}
