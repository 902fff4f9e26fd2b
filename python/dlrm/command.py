"""The `dlrm` command of a pip install, which becomes the program."""

import os
import signal
import sys

from .installed import installed


def main() -> None:
    os.environ.setdefault("DLRM_PYTHON", sys.executable)  # whose pyarrow reads Parquet
    for number in signal.SIGPIPE, signal.SIGXFSZ:  # which Python ignores, and exec would keep so
        signal.signal(number, signal.SIG_DFL)
    program = installed("bin", "dlrm")
    os.execv(program, [program, *sys.argv[1:]])
