#include "app/cli/bench/bench.h"

#include "runtime/base/clock.h"

#include <stdlib.h>

Platform *bench_open(const Arguments *arguments, Precision precision) {
    return platform_open(arguments->comm,
                         &(PlatformSpec){.device = arguments_text(arguments, "--device", "auto"),
                                         .precision = precision});
}

void *bench_upload(Device *device, void *host, size_t bytes) {
    void *memory = device_alloc(device, MEMORY_DEVICE, bytes, "the benchmark's input");
    device_upload(device, memory, host, bytes);
    memory_free(host);
    return memory;
}

void bench_fill_normal(Device *device, void *to, size_t count, Type type) {
    size_t period = MIN(count, 4000037), size = type_size(type); // a prime, so rows differ
    AUTO_FREE void *values = memory_alloc(period, size);
#pragma omp parallel for
    for (size_t i = 0; i < period; i++) {
        typed_store(values, type, i, random_normal((uint32_t)hash_pair(count, i)));
    }
    device_upload(device, to, values, period * size);
    for (size_t done = period; done < count; done += period) {
        stream_copy(device->setup, (char *)to + done * size, to, MIN(period, count - done) * size);
    }
    device_drain(device);
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double bench_median(double *values, int count) {
    qsort(values, (size_t)count, sizeof *values, ascending);
    return (values[count / 2] + values[(count - 1) / 2]) / 2;
}

// A round makes as many calls as fill about 20 ms, up to 20, and then waits for the device.
double bench_median_ms(Stream *stream, void (*enqueue)(void *context, int call), void *context,
                       int rounds) {
    enum { WARM_UP = 3 };
    AUTO_FREE double *ms = NEW(double, WARM_UP + rounds);
    for (int round = 0, calls = 1, made = 0; round < WARM_UP + rounds; round++) {
        device_drain(stream->device);
        double began = clock_seconds();
        for (int call = 0; call < calls; call++) {
            enqueue(context, made++);
        }
        device_drain(stream->device);
        ms[round] = (clock_seconds() - began) * 1e3 / calls;
        calls = round < WARM_UP ? (int)fmax(1, fmin(20, 20 / ms[round])) : calls;
    }
    return bench_median(ms + WARM_UP, rounds);
}

void bench_print(const Platform *platform, Json *result) {
    if (platform->comm->rank == 0) {
        json_print(json_set(result, "device", json_text(platform->device->info.model)));
    }
}
