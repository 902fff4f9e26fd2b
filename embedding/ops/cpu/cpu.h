// The CPU's ops that have files of their own.
#pragma once

#include "embedding/ops/ops.h"

void embedding_cpu_group(Stream *stream, const GroupArgs *args);
void embedding_cpu_gather(Stream *stream, const GatherArgs *args);
void embedding_cpu_pool(Stream *stream, const PoolArgs *args);
void embedding_cpu_sum_chunks(Stream *stream, const Gradients *args);
void embedding_cpu_reduce(Stream *stream, const ReduceArgs *args);
void embedding_cpu_update(Stream *stream, const UpdateArgs *args);
