#include "app/platform/platform.h"

#include "app/platform/placement.h"
#include "runtime/base/log.h"

#include <stdlib.h>

static const Backend built_in[] = {
    {"cpu", &device_cpu_ops, &collective_mpi_ops, &optim_cpu_ops, &embedding_cpu_ops, &mlp_cpu_ops,
     &metrics_cpu_ops, &ranking_cpu_ops, bincount_cpu},
#ifdef DLRM_CUDA
    {"cuda", &device_cuda_ops, &collective_nccl_ops, &optim_cuda_ops, &embedding_cuda_ops,
     &mlp_cuda_ops, &metrics_cuda_ops, &ranking_cuda_ops, bincount_cuda, mlp_cuda_load_libraries},
#endif
};

static const Backend *registered[8];
static int registered_count;

void backend_register(const Backend *backend) {
    REQUIRE(registered_count < COUNT_OF(registered));
    registered[registered_count++] = backend;
}

const Backend *backend_at(int index) {
    int added = index - COUNT_OF(built_in);
    return added < 0 ? &built_in[index] : added < registered_count ? registered[added] : NULL;
}

const Backend *backend_find(const char *name) {
    for (int i = 0; backend_at(i); i++) {
        if (strcmp(backend_at(i)->name, name) == 0) {
            return backend_at(i);
        }
    }
    return NULL;
}

const char *precision_name(Precision precision) {
    static const char *const names[] = {"auto", "fp32", "tf32", "bf16"};
    return names[precision];
}

static const Backend *choose_automatically(const Comm *comm, int *ordinal) {
    for (int i = 1; i < COUNT_OF(built_in); i++) {
        Placement placement = placement_find(comm, built_in[i].device, false, ordinal);
        if (!placement.obstacle) {
            return &built_in[i];
        }
        if (!placement.cpu_will_do) {
            fail(EXIT_ERROR, "%s. To run the whole job on CPUs instead, set train.device=cpu",
                 placement.obstacle);
        }
        log_info("running on the CPU, not with %s: %s", built_in[i].name, placement.obstacle);
    }
    *ordinal = 0;
    return &built_in[0];
}

static const Backend *choose_by_name(const Comm *comm, const char *name, int *ordinal) {
    const Backend *backend = backend_find(name);
    if (!backend) {
        fail(EXIT_INPUT,
             strcmp(name, "cuda") == 0 ? "the device is %s, but this program was built without CUDA"
                                       : "unknown device '%s': expected auto, cpu or cuda",
             name);
    }
    // NCCL lets ranks share a GPU if it takes them for separate hosts, which tests arrange.
    Placement placement = placement_find(comm, backend->device,
                                         comm_max(comm, getenv("NCCL_HOSTID") != NULL), ordinal);
    if (placement.obstacle) {
        fail(EXIT_INPUT, "the device is %s, but %s%s", name, placement.obstacle,
             placement.cpu_will_do ? "; choose cpu or auto" : "");
    }
    return backend;
}

static Precision choose_precision(const Comm *comm, const DeviceInfo *info, Precision asked) {
    Precision precision = asked == PRECISION_AUTO ? info->default_precision : asked;
    if (comm_max(comm, !(info->precisions >> precision & 1U)) ||
        comm_max(comm, precision) != -comm_max(comm, -(int64_t)precision)) {
        log_warning("computing in fp32, as %s has no %s",
                    comm->size > 1 ? "a rank's device" : info->model, precision_name(precision));
        return PRECISION_FP32;
    }
    return precision;
}

Platform *platform_open(const Comm *comm, const PlatformSpec *spec) {
    int ordinal = 0;
    Platform *platform = NEW(Platform, 1);
    platform->backend = strcmp(spec->device, "auto") == 0
                            ? choose_automatically(comm, &ordinal)
                            : choose_by_name(comm, spec->device, &ordinal);
    if (platform->backend->load_libraries) {
        platform->backend->load_libraries();
    }
    platform->device = device_open(platform->backend->device, ordinal);
    platform->device->use_graphs &= !spec->eager;
    const DeviceInfo *info = &platform->device->info;
    if (info->compiled_capability / 10 < info->capability / 10) {
        log_warning("this program's kernels are for sm_%d; those for the %s, sm_%d, may be faster: "
                    "see CMAKE_CUDA_ARCHITECTURES",
                    info->compiled_capability, info->model, info->capability);
    }
    platform->precision = choose_precision(comm, &platform->device->info, spec->precision);
    platform->comm = collectives_open(comm, platform->backend->collectives, spec->always_exchange);
    return platform;
}
