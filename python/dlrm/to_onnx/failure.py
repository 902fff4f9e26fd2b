"""How the converter ends on an error."""

import sys
from typing import NoReturn


def fail(message: str, status: int = 2) -> NoReturn:
    print(f"dlrm-onnx: error: {message}", file=sys.stderr)
    sys.exit(status)
