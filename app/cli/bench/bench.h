// What the benchmark workloads share.
#pragma once

#include "app/cli/command.h"
#include "app/platform/platform.h"

#define BENCH_DEVICE_OPTION \
    { "--device", 0, "NAME", false, "auto, cpu or cuda (default auto)" }

extern const Command bench_step, bench_score, bench_evict, bench_hstu, bench_floor, bench_bags,
    bench_bincount, bench_softmax, bench_attention, bench_auc;

// The platform that --device names.
Platform *bench_open(const Arguments *arguments, Precision precision);

// A copy in device memory of `host`, which it frees.
void *bench_upload(Device *device, void *host, size_t bytes);

// Fills device memory with `count` values from a standard normal distribution.
void bench_fill_normal(Device *device, void *to, size_t count, Type type);

double bench_median(double *values, int count); // sorts them

// The median time in ms of enqueue(context, call), which puts work on `stream`, over `rounds`
// rounds after a warm-up.
double bench_median_ms(Stream *stream, void (*enqueue)(void *context, int call), void *context,
                       int rounds);

// Prints one result, with the device's name.
void bench_print(const Platform *platform, Json *result);

static inline Json *bench_ms(double ms) {
    return json_printed("%.4f", ms);
}
