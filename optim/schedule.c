#include "optim/schedule.h"

double schedule_factor(const Schedule *schedule, int64_t step) {
    if (step < schedule->warmup_steps) {
        return (double)step / (double)schedule->warmup_steps;
    }
    if (schedule->decay_steps == 0 || step <= schedule->decay_start) {
        return 1;
    }
    int64_t decayed = MIN(step - schedule->decay_start, schedule->decay_steps);
    double left = 1 - (double)decayed / (double)schedule->decay_steps;
    return left * left;
}

Rate schedule_rate(const Optimizer *optimizer, double lr, int64_t step) {
    return (Rate){.lr = (float)lr,
                  .debias1 = (float)(1 / (1 - pow(optimizer->beta1, (double)step))),
                  .debias2 = (float)(1 / (1 - pow(optimizer->beta2, (double)step)))};
}
