"""Finds what CMake has built."""

import os

from . import __path__ as package_directories
from .errors import Error


def installed(directory: str, name: str) -> str:
    """pip installs the files within the package.

    CMake puts the package at share/dlrm/python/dlrm, under a prefix or in the build directory.
    """
    for package in package_directories:
        prefix = os.path.normpath(f"{package}/../../../..")
        places = [f"{package}/{directory}"]
        if package.endswith("/share/dlrm/python/dlrm"):
            places += [f"{prefix}/{directory}", prefix]
        for place in places:
            if os.path.isfile(f"{place}/{name}"):
                return f"{place}/{name}"
    raise Error(f"{package} has no {directory}/{name}; install dlrm with pip, see docs/install.md")
