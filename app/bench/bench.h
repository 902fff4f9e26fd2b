// What the benchmark workloads share.
#pragma once

#include "app/cli/command.h"
#include "app/model/platform.h"

#define BENCH_DEVICE_OPTION \
    { "--device", 0, "NAME", false, "auto, cpu or cuda (default auto)" }

extern const Command bench_step, bench_bags, bench_bincount, bench_softmax, bench_auc;

// The platform that --device names.
Platform *bench_open(const Arguments *arguments, Precision precision);

// The median time in ms of enqueue(context, round), which puts work on `stream`, over `rounds`
// rounds after a warm-up.
double bench_median_ms(Stream *stream, void (*enqueue)(void *context, int round), void *context,
                       int rounds);

// Prints one result: an object of the given JSON members, and the device's name.
__attribute__((format(printf, 2, 3))) void bench_print(const Platform *platform,
                                                       const char *members, ...);
