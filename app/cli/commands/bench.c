#include "app/cli/bench/bench.h"
#include "app/cli/commands/commands.h"

const Command command_bench = {
    .name = "bench",
    .summary = "Time a workload, and print a JSON line for each figure",
    .details = "Inputs are synthetic, and a time is the median of several rounds after a warm-up.\n"
               "`bincount`, and `softmax` of two classes, time ops that training does not run.",
    .subcommands = (const Command *const[]){&bench_step, &bench_score, &bench_evict, &bench_hstu,
                                            &bench_floor, &bench_bags, &bench_bincount,
                                            &bench_softmax, &bench_attention, &bench_auc, NULL},
};
