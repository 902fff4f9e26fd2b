"""What the package raises and warns of."""


class Error(Exception):
    """Any failure. The process, its models and the last checkpoint stay usable."""


class InputError(Error, ValueError):
    """A bad argument, config, frame or file."""


class Stopped(Error):
    """A run has stopped on request or at its time limit. The same call resumes it."""


class DLRMWarning(UserWarning):
    """A warning of the library."""
