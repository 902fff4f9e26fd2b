// The models that `step` and `score` time: the Terabyte DLRM, and DLRM-DCNv2 on its tables.
#pragma once

#include "app/cli/bench/batches.h"
#include "app/cli/bench/bench.h"

enum { TIMED_ROUNDS = 5, ROTATING_BATCHES = 16 };

// clang-format off
#define TERABYTE_ROWS_OPTION \
    {"--max-rows", 0, "N", false, "the cap on a table's rows (default 10000000)"}
#define TERABYTE_OPTIONS \
    BENCH_DEVICE_OPTION, \
    {"--model", 0, "NAME", false, "dlrm or dcnv2 (default dlrm)"}, \
    {"--batch", 0, "N", false, "rows a batch (default 55296; 6912 for dcnv2)"}, \
    TERABYTE_ROWS_OPTION, \
    {"--iters", 0, "N", false, "batches in each of five rounds (default 20; 4 on a CPU)"}, \
    {"--exchange", 0, NULL, false, "take the several-rank path on one rank too"}
// clang-format on

const char *terabyte_model_name(const Arguments *arguments);
int64_t terabyte_max_rows(const Arguments *arguments);

// A session of the model, with all its rows. Unless it `trains`, they have no optimizer's state.
Batches terabyte_open(const Arguments *arguments, bool trains);

typedef struct Rounds {
    int batches;                    // in each round
    double marks[TIMED_ROUNDS + 1]; // the clock before the first round and after each
} Rounds;

Rounds rounds_make(const Arguments *arguments, const Platform *platform);

// Reads the clock and returns true if a round starts or ends `timed` batches after the warm-up.
bool rounds_mark(Rounds *rounds, int64_t timed);

// The time of a batch.
double rounds_median_ms(const Rounds *rounds);
