#!/usr/bin/env bash
# Installs what the tests need, builds in build/ and runs them. Arguments go to CMake.
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

install_build_packages
install_test_packages
build "$source_dir/build" all -DDLRM_TESTS=ON -DDLRM_PYTHON="$DLRM_VENV/bin/python" "$@"
say "Testing"
run_tests "$source_dir/build"
