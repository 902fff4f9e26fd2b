#pragma once

#include "optim/rules.h"

// A linear warm-up, a constant rate, then a quadratic decay to zero. Zeros turn each part off.
typedef struct Schedule {
    int64_t warmup_steps, decay_start, decay_steps;
} Schedule;

// The share of the full rate at step `step`, counted from 1.
double schedule_factor(const Schedule *schedule, int64_t step);

Rate schedule_rate(const Optimizer *optimizer, double lr, int64_t step);
