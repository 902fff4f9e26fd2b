#!/usr/bin/env bash
# Builds and installs the committed tree in the other ways that docs/install.md promises, and
# runs it under Slurm.
#   scripts/portability.sh [clang-mpich] [conda] [cuda-12] [debian] [pip] [slurm]
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

scratch=$(mktemp -d)
trap 'rm -rf --one-file-system "$scratch"' EXIT

clone() {
    git clone --quiet "file://$source_dir" "$1"
}

# What an installed program must do, in an empty directory.
use_installed='set -e
dlrm generate -o data.h5 --rows 20000
mpirun -n 2 dlrm train demo data.train=data.h5 data.valid_fraction=0.2 output=run >/dev/null
dlrm report run -o report.html
dlrm export run -o export'

check_clang_mpich() {
    install_build_packages
    install_test_packages
    install_packages clang libomp-dev libmpich-dev mpich
    mkdir "$scratch/mpich"
    printf '#!/bin/sh\nexec mpirun.mpich "$@"\n' >"$scratch/mpich/mpirun"
    chmod +x "$scratch/mpich/mpirun"
    build "$scratch/build" all -DCMAKE_C_COMPILER=clang -DMPI_EXECUTABLE_SUFFIX=.mpich \
        -DDLRM_CUDA=OFF -DDLRM_WERROR=ON
    # Clang's OpenMP cannot start under a small limit on file sizes, and MPICH's launcher dies of
    # SIGUSR2, so the tests that use these are left out.
    PYTEST_ADDOPTS='-k "not failed_predict and not saves_and_stops[cpu-12-2]"' \
        PATH=$scratch/mpich:$PATH ctest --test-dir "$scratch/build" --output-on-failure \
        --tests-regex 'test_(parity|metrics|resume|scoring|third_device|install)'
}

find_conda() {
    command -v micromamba || command -v mamba || command -v conda ||
        { echo "This needs micromamba, mamba or conda." >&2 && return 1; }
}

check_conda() {
    local conda prefix=$scratch/environment
    conda=$(find_conda)
    clone "$scratch/clone"
    "$conda" env create --quiet --yes --prefix "$prefix" --file "$scratch/clone/scripts/environment.yml"
    "$conda" run --prefix "$prefix" bash -ec "
        cd '$scratch/clone'
        cmake -G Ninja -B build -DDLRM_CUDA=OFF -DDLRM_TESTS=OFF -DDLRM_WERROR=ON
        cmake --build build
        cmake --install build --prefix '$prefix' >/dev/null
        mkdir ../work && cd ../work && rm -rf ../clone
        $use_installed"
}

# The oldest toolkit, for the default GPUs, with the first NCCL that NVIDIA built for it.
check_cuda_12() {
    local conda toolkit=$scratch/cuda wheels=$scratch/wheels/nvidia
    conda=$(find_conda)
    install_build_packages
    install_test_packages
    "$conda" create --quiet --yes --prefix "$toolkit" --override-channels --channel conda-forge \
        cuda-version=12.0 cuda-nvcc-impl cuda-cudart-static cuda-cccl libcublas-dev
    "$DLRM_VENV/bin/pip" install --quiet --no-deps --target "$scratch/wheels" \
        nvidia-nccl-cu12==2.16.5 nvidia-nvtx-cu12==12.0.140
    build "$scratch/cuda-build" dlrm -DDLRM_TESTS=OFF -DDLRM_WERROR=ON \
        -DCMAKE_CUDA_COMPILER="$toolkit/bin/nvcc" -DCMAKE_CUDA_FLAGS="-isystem=$wheels/nvtx/include" \
        -Dnccl_INCLUDE_DIR="$wheels/nccl/include" -Dnccl_LIBRARY="$wheels/nccl/lib/libnccl.so.2"
    LD_LIBRARY_PATH=$toolkit/lib:$wheels/nccl/lib "$scratch/cuda-build/dlrm" doctor
}

# in_root ROOT COMMANDS. The mounts end with the command.
in_root() {
    # shellcheck disable=SC2016 # the inner shell expands these
    unshare --mount sh -ec 'mount --bind "$0" "$0"
        for d in dev proc sys; do mount --rbind /$d "$0/$d"; done; exec "$@"' \
        "$1" chroot "$1" env -i HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin \
        ${PIP_CERT:+PIP_CERT=/etc/pip-cert.pem} bash -ec "cd; $2"
}

check_debian() {
    ((EUID == 0)) || { echo "debootstrap needs root: run this with sudo." >&2 && return 1; }
    install_packages debootstrap
    local builder=$scratch/builder user=$scratch/user
    unshare --mount debootstrap --variant=minbase "${DEBIAN_SUITE:-bookworm}" "$builder" \
        ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"} >/dev/null
    cp /etc/hosts /etc/resolv.conf "$builder/etc"
    [[ -z ${PIP_CERT:-} ]] || cp "$PIP_CERT" "$builder/etc/pip-cert.pem"
    cp -a "$builder" "$user"
    clone "$builder/root/dlrm"
    in_root "$builder" "cd dlrm; scripts/run.sh -DDLRM_WERROR=ON; cmake --build build --target package"

    say "Using the .deb on a machine that has nothing else"
    cp "$builder"/root/dlrm/build/*.deb "$user/tmp"
    in_root "$user" "apt-get update -qq; export DEBIAN_FRONTEND=noninteractive
        apt-get install -qq --no-install-recommends /tmp/*.deb >/dev/null
        $(declare -px "${!OMPI_@}"); $use_installed"

    in_root "$builder" "cd dlrm; scripts/test.sh"
    say "Using the installed clone, with the checkout gone"
    in_root "$builder" "cmake --install dlrm/build --prefix .local >/dev/null; rm -rf dlrm
        PATH=~/.local/bin:\$PATH; $(declare -px "${!OMPI_@}"); $use_installed"
}

# From a wheel that was made of the source archive, and from a git URL.
check_pip() {
    local way
    install_build_packages
    install_test_packages
    clone "$scratch/checkout"
    "$DLRM_VENV/bin/python" -m build --outdir "$scratch/dist" "$scratch/checkout" >/dev/null
    for way in wheel git; do
        python3 -m venv "$scratch/$way"
    done
    "$scratch/wheel/bin/pip" install --quiet "$scratch"/dist/*.whl
    "$scratch/git/bin/pip" install --quiet --no-cache-dir "git+file://$scratch/checkout"
    rm -rf "$scratch/checkout"
    for way in wheel git; do (
        mkdir "$scratch/$way/work" && cd "$scratch/$way/work"
        export PATH=$scratch/$way/bin:$PATH DLRM_VENV=/none
        awk '/^```python/ { on = 1; next } on && /^```/ { exit } on' "$source_dir/README.md" |
            python -
        bash -c "$use_installed"
        dlrm-onnx export
    ); done
}

check_slurm() {
    install_build_packages
    build "$scratch/plain" dlrm -DDLRM_CUDA=OFF -DDLRM_TESTS=OFF
    "$source_dir/scripts/slurm-check.sh" "$scratch/plain/dlrm"
}

(($#)) || set -- clang-mpich conda cuda-12 debian pip slurm
for name; do
    if ! declare -F "check_${name//-/_}" >/dev/null; then
        echo "Usage: $0 [clang-mpich] [conda] [cuda-12] [debian] [pip] [slurm]" >&2
        exit 2
    fi
    say "Checking $name"
    "check_${name//-/_}"
done
say "Done"
