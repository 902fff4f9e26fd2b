#include "app/bench/bench.h"
#include "app/commands/commands.h"

const Command command_bench = {
    .name = "bench",
    .summary = "Time a workload, and print a JSON line for each figure",
    .details = "The workloads run the code that training runs, on synthetic inputs. A time is the\n"
               "median of several rounds after a warm-up.",
    .subcommands = (const Command *const[]){&bench_step, &bench_floor, &bench_bags, &bench_bincount,
                                            &bench_softmax, &bench_auc, NULL},
};
