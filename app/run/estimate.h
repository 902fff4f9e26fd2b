// What a run would take, without making its model.
#pragma once

#include "app/inputs/inputs.h"
#include "app/run/row_estimate.h"

typedef struct RunEstimate {
    int ranks;
    bool on_host; // the device is the CPU
    Precision precision;
    int64_t train_rows, steps;
    Splits splits;
    Layout layout;
    RowEstimate counts;
    double table_rows, checkpoint, weights;
    // Bytes of one rank.
    double rows, index, counting, ranking, buffers, network, host_buffers, host_rows, disk_rows,
        process;
    double sent_rows, sent_dense;
} RunEstimate;

// Collective over `comm`, which need not have the run's `ranks`. It opens and reads the data.
RunEstimate estimate_run(const Comm *comm, const Config *config, int ranks);

// Of one rank. On the CPU the second includes the first.
double estimate_device_bytes(const RunEstimate *plan);
double estimate_host_bytes(const RunEstimate *plan);
