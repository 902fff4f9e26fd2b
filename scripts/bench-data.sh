#!/usr/bin/env bash
# Times conversion, the reader and the generator, from and to memory. The text is synthetic, with
# the lengths and gaps of Criteo's. It takes about 1.1 GB in /dev/shm for each million rows.
#
#   scripts/bench-data.sh [MILLIONS_OF_ROWS]
set -euo pipefail
build=${DLRM_BUILD:-$(dirname "$0")/../build}
millions=${1:-10}
work=$(mktemp -d -p /dev/shm)
trap 'rm -rf "$work"' EXIT

awk 'BEGIN {
    for (row = 0; row < 100000; row++) {
        line = rand() < 0.25
        for (c = 0; c < 13; c++)
            line = line "\t" (rand() < 0.24 ? "" : int(exp(9 * rand() ^ 2)) - 1 - (c == 1))
        for (c = 0; c < 26; c++)
            line = line "\t" (rand() < 0.12 ? "" : sprintf("%04x%04x", 65536 * rand(), 65536 * rand()))
        print line
    }
}' >"$work/part.tsv"
for ((i = 0; i < 10 * millions; i++)); do cat "$work/part.tsv"; done >"$work/rows.tsv"

for threads in $(printf '%s\n' 1 2 "$(nproc)" | sort -nu); do
    for _ in 1 2 3; do
        rm -f "$work/rows.h5"
        printf 'convert on %s: ' "$threads"
        OMP_NUM_THREADS=$threads "$build/dlrm" convert "$work/rows.tsv" -o "$work/rows.h5"
    done
done

# A member for each 100,000 rows, as compressing them all would take minutes.
gzip --keep "$work/part.tsv"
for ((i = 0; i < 10 * millions; i++)); do cat "$work/part.tsv.gz"; done >"$work/rows.gz"
for _ in 1 2 3; do
    rm "$work/rows.h5"
    printf 'convert gzip on 1: '
    OMP_NUM_THREADS=1 "$build/dlrm" convert "$work/rows.gz" -o "$work/rows.h5"
done
rm "$work/rows.gz"

# Writes to one file are serial, so several files at once are quicker.
mkdir "$work/texts"
split --number="l/$(nproc)" "$work/rows.tsv" "$work/texts/"
for _ in 1 2 3; do
    printf 'convert a file a core: '
    "$build/dlrm" convert "$work/texts" -o "$work/files"
    rm -r "$work/files"
done
rm -r "$work/texts"

"${DLRM_PYTHON:-python3}" - "$work/rows.tsv" "$work/rows.parquet" <<'END' || echo "pyarrow is not there"
import sys, time
from pyarrow import csv, int32, parquet, string
types = {f"f{i}": int32() if i < 14 else string() for i in range(40)}
start = time.time()
rows = csv.read_csv(sys.argv[1], csv.ReadOptions(autogenerate_column_names=True),
                    csv.ParseOptions(delimiter="\t"), csv.ConvertOptions(column_types=types))
print(f"pyarrow reads on all cores: {len(rows)} rows in {time.time() - start:.3f} s")
parquet.write_table(rows, sys.argv[2])
for _ in range(3):
    del rows
    start = time.time()
    rows = parquet.read_table(sys.argv[2])
    print(f"pyarrow reads Parquet on all cores: {len(rows)} rows in {time.time() - start:.3f} s")
END
for _ in 1 2 3; do
    [[ -e $work/rows.parquet ]] || break
    rm "$work/rows.h5"
    printf 'convert Parquet on all cores: '
    "$build/dlrm" convert "$work/rows.parquet" -o "$work/rows.h5"
done

for data in "$work/rows.h5" generated:criteo-terabyte,rows=4195197692; do
    printf 'shuffled batches of %s: ' "${data##*/}"
    "$build/tests/read_speed" "$data" 55296 $((100 * millions)) shuffle
done
