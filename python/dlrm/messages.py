"""Shows the library's messages: as warnings, in the log, and in a terminal or a notebook."""

import inspect
import logging
import shutil
import sys
import warnings

from .errors import DLRMWarning
from .library import INFO, WARNING

logger = logging.getLogger("dlrm")


def warn(text: str) -> None:
    """The warning names the line that called the package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(text, DLRMWarning, stacklevel=level)


class Display:
    """Standard error, whose last line may be one of progress."""

    def __init__(self, verbose: bool | None) -> None:
        self.terminal = sys.stderr is not None and sys.stderr.isatty()
        self.live = self.terminal or "ipykernel" in sys.modules
        self.verbose = self.live if verbose is None else verbose
        self.width = 0  # of that line

    def show(self, level: int, text: str) -> None:
        if level == WARNING:
            self.clear()
            warn(text)
        elif level == INFO:
            self.clear()
            logger.info("%s", text)
            if self.verbose:
                print(text, file=sys.stderr, flush=True)
        elif not text:
            self.clear()
        elif self.verbose and self.live:
            if self.terminal:  # a line that wraps cannot be replaced
                text = text[: shutil.get_terminal_size().columns - 1]
            print(f"\r{text:{self.width}}", end="", file=sys.stderr, flush=True)
            self.width = len(text)

    def clear(self) -> None:
        if self.width:
            print(f"\r{'':{self.width}}\r", end="", file=sys.stderr, flush=True)
            self.width = 0
