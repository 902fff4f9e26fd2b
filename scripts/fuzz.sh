#!/usr/bin/env bash
# Runs a target of tests/fuzz under libFuzzer, ASan and UBSan. It needs clang, libomp-dev and
# libclang-rt-dev. New inputs, and any that fails, are kept in build-fuzz/.
#
#   scripts/fuzz.sh TARGET [SECONDS]
set -euo pipefail
cd "$(dirname "$0")/.."
name=${1:-}
if [[ ! -f tests/fuzz/${name}_fuzz.c ]]; then
    echo "give a target: $(basename -s _fuzz.c tests/fuzz/*_fuzz.c | xargs)" >&2
    exit 2
fi
cmake -G Ninja -B build-fuzz -DCMAKE_C_COMPILER=clang -DDLRM_SANITIZE=ON -DDLRM_FUZZ=ON \
    -DDLRM_CUDA=OFF -DCMAKE_C_FLAGS=-fsanitize=fuzzer-no-link -DCMAKE_C_FLAGS_RELEASE=-O1
cmake --build build-fuzz --target "${name}_fuzz" --parallel "$(nproc)"
mkdir -p "build-fuzz/corpus/$name"

# A refusal frees nothing, so the fuzzer starts afresh every minute.
# HDF5 asks for as much memory as a damaged file names, and reports that it got none.
export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:max_allocation_size_mb=4095
end=$((SECONDS + ${2:-600}))
while ((SECONDS < end)); do
    "build-fuzz/tests/${name}_fuzz" -max_total_time=60 -detect_leaks=0 -timeout=10 -rss_limit_mb=4096 \
        -verbosity=0 -print_final_stats=1 -artifact_prefix=build-fuzz/ \
        "build-fuzz/corpus/$name" "tests/fuzz/$name"
done
