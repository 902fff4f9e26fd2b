// The registry of device types, and the device and communicator that this rank works with.
#pragma once

#include "app/metrics/ops/ops.h"
#include "app/ranking/ops/ops.h"
#include "embedding/embedding.h"
#include "mlp/net.h"
#include "runtime/device/bincount.h"

typedef struct Backend {
    const char *name;
    const DeviceOps *device;
    const CollectiveOps *collectives;
    const OptimOps *optim;
    const EmbeddingOps *embedding;
    const MlpOps *mlp;
    const MetricsOps *metrics;
    const RankingOps *ranking;
    void (*bincount)(Stream *stream, const BincountArgs *args);
    void (*load_libraries)(void); // may be NULL
} Backend;

// Adds a device type to the built-in ones. `backend` must outlive the job.
void backend_register(const Backend *backend);
const Backend *backend_find(const char *name); // NULL if there is none
const Backend *backend_at(int index);          // NULL past the last

typedef struct PlatformSpec {
    const char *device; // a back end's name, or "auto"
    Precision precision;
    bool eager;
    bool always_exchange; // take the several-rank path on one rank too
} PlatformSpec;

typedef struct Platform {
    const Backend *backend;
    Device *device;
    Comm *comm;
    Precision precision; // never PRECISION_AUTO
} Platform;

// Collective. All ranks get the same back end, each the device of its rank within its host. It
// belongs to the current scope, which the ranks should free together.
Platform *platform_open(const Comm *comm, const PlatformSpec *spec);

const char *precision_name(Precision precision);
