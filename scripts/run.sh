#!/usr/bin/env bash
# From a fresh Debian or Ubuntu machine to a trained model: installs, builds, generates click data,
# trains on two ranks and prints the AUC beside the best possible. Arguments go to CMake.
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"
cd "$source_dir"

number_of() { # the first value of a key in the JSON on standard input
    grep -o "\"$1\": [0-9.]*" | sed -n '1s/.* //p'
}

install_build_packages
build build manual "$@" # the program and all else that `cmake --install` takes, without the tests

say "Generating synthetic data"
demo=runs/demo
rm -rf $demo
build/dlrm generate -o $demo/train.h5 --rows 1000000 >/dev/null
best=$(build/dlrm generate -o $demo/valid.h5 --rows 100000 --seed 1 | number_of best_auc)

say "Training"
set -x
mpirun -n 2 --bind-to none build/dlrm train demo \
    data.train=$demo/train.h5 data.valid=$demo/valid.h5 output=$demo/run >/dev/null
{ set +x; } 2>/dev/null
build/dlrm report $demo/run -o $demo/report.html >/dev/null

say "Done"
LC_ALL=C printf 'AUC %.4f; the best possible on this data is %.4f. Plots: %s\n' \
    "$(number_of auc <$demo/run/summary.json)" "$best" $demo/report.html
