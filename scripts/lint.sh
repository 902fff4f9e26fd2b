#!/usr/bin/env bash
# Checks format and style, after scripts/test.sh has configured build/.
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"
cd "$source_dir"

each_file() { # each_file PATTERN... -- COMMAND...
    local patterns=()
    while [[ $1 != -- ]]; do
        patterns+=("$1")
        shift
    done
    shift
    git ls-files -z --cached --others --exclude-standard "${patterns[@]}" | xargs -0 "$@"
}

install_packages clang-format clang-tidy libomp-dev shellcheck
say "Layers"
"$DLRM_VENV/bin/python" scripts/check_layers.py
say "clang-format, shellcheck, ruff and mypy"
each_file '*.c' '*.h' '*.cu' '*.cuh' -- clang-format --dry-run --Werror
each_file '*.sh' '*.sbatch' .ci/run -- shellcheck --external-sources
"$DLRM_VENV/bin/ruff" check --quiet
"$DLRM_VENV/bin/ruff" format --check --quiet
each_file '*.py' ':!tests/' -- "$DLRM_VENV/bin/mypy"
say "clang-tidy"
mkdir -p build/tidy # for the compile commands, less the flags that only GCC knows
sed -E 's/ -m(move|store)-max=[0-9]+//g' build/compile_commands.json >build/tidy/compile_commands.json
# The analyzer's budget for a function is a tenth of its default, which takes minutes longer.
each_file '*.c' -- -n 4 -P "$(nproc)" clang-tidy -p build/tidy --quiet \
    --extra-arg={-fno-caret-diagnostics,-Xclang,-analyzer-config,-Xclang,max-nodes=20000}
