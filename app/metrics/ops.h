// The metrics' ops.
#pragma once

#include "runtime/device.h"

typedef struct MetricsOps MetricsOps;

extern const MetricsOps metrics_cpu_ops, metrics_cuda_ops;
