#!/usr/bin/env bash
# The steps that run.sh, test.sh and CI share. Source it.
set -euo pipefail

source_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export DLRM_VENV=${DLRM_VENV:-$HOME/.cache/dlrm/venv}

# Open MPI refuses root, and more ranks than cores, unless it is told otherwise.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe

say() {
    printf '\n== %s (at %d s)\n' "$1" "$SECONDS" >&2
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        echo "This needs root or sudo: $*. See docs/install.md for a way without." >&2
        return 1
    fi
}

# Installs those of the named Debian packages that are missing.
install_packages() {
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian or Ubuntu: assuming that these are installed: $*" >&2
        return
    fi
    local package missing=()
    for package; do
        if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed* ]]; then
            missing+=("$package")
        fi
    done
    if ((${#missing[@]})); then
        say "Installing ${missing[*]}"
        as_root apt-get update -qq
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
            -o DPkg::Lock::Timeout=600 "${missing[@]}" >/dev/null
    fi
}

install_build_packages() {
    install_packages build-essential cmake ninja-build pkg-config file libopenmpi-dev openmpi-bin \
        libhdf5-dev libyaml-dev libdnnl-dev libxxhash-dev libzstd-dev libdeflate-dev zlib1g-dev \
        libisal-dev libjson-c-dev libzip-dev
}

# Python packages go into $DLRM_VENV, apart from the system's.
install_test_packages() {
    install_packages python3-venv ca-certificates git groff-base procps iproute2
    # Ubuntu has Chromium only as a snap. Without it the report's browser tests are skipped.
    if grep -qsx ID=debian /etc/os-release; then
        install_packages chromium fonts-dejavu-core
    fi
    if ! cmp -s "$source_dir/tests/requirements.txt" "$DLRM_VENV/requirements.txt"; then
        say "Installing the tests' Python packages in $DLRM_VENV"
        [[ -x $DLRM_VENV/bin/pip ]] || python3 -m venv "$DLRM_VENV"
        "$DLRM_VENV/bin/pip" install --quiet --no-compile -r "$source_dir/tests/requirements.txt"
        cp "$source_dir/tests/requirements.txt" "$DLRM_VENV/"
    fi
}

# run_tests DIRECTORY [CTEST_OPTION...]. Tests often wait, so one more runs than there are cores.
# Python keeps its bytecode even where images turn that off, or each file would compile PyTorch anew.
run_tests() {
    PYTHONDONTWRITEBYTECODE='' PYTHONPYCACHEPREFIX=$DLRM_VENV/bytecode \
        ctest --test-dir "$1" --output-on-failure --no-tests=error --parallel $(($(nproc) + 1)) "${@:2}"
}

# build DIRECTORY TARGET [CMAKE_OPTION...]
build() {
    local directory=$1 target=$2 generator=(-G Ninja)
    shift 2
    say "Building in $directory"
    [[ ! -e $directory/CMakeCache.txt ]] || generator=()
    cmake -S "$source_dir" -B "$directory" "${generator[@]}" --log-level=NOTICE "$@"
    cmake --build "$directory" --target "$target" --parallel "$(nproc)"
}
