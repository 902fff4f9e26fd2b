"""Makes a long call of the library on a thread of its own.

Python raises KeyboardInterrupt in the main thread, wherever that runs Python code, and ctypes drops
what a callback raises. So the caller's thread stays out of the library, and shows its messages.
"""

import contextlib
import queue
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from .library import DlrmOptions, DlrmProgress, OnMessage, OnProgress, decode
from .messages import Display

Result = TypeVar("Result")
POLL_SECONDS = 0.1


def call_interruptibly(
    work: Callable[[DlrmOptions], Result],
    threads: int = 0,
    verbose: bool | None = False,
    observe: Callable[[DlrmProgress], None] | None = None,
) -> Result:
    """An exception in this thread or in `observe` stops the work, and is raised once that ends."""
    messages: queue.SimpleQueue[tuple[int, str] | None] = queue.SimpleQueue()  # None ends them
    results: list[Result] = []
    errors: list[BaseException] = []
    ended = threading.Event()
    display = Display(verbose)

    def on_message(_: int, level: int, text: bytes) -> None:
        messages.put((level, decode(text)))

    def on_progress(_: int, progress: Any) -> bool:
        try:
            if observe and not errors:
                observe(progress.contents)
        except BaseException as error:
            errors.append(error)
        return bool(errors)

    def run() -> None:
        seconds = 0 if observe else POLL_SECONDS
        options = DlrmOptions(
            None, OnMessage(on_message), OnProgress(on_progress), seconds, threads
        )
        try:
            results.append(work(options))
        except BaseException as error:
            errors.append(error)
        ended.set()
        messages.put(None)

    def show_messages() -> None:
        while not (ended.is_set() and messages.empty()):
            with contextlib.suppress(queue.Empty):
                if message := messages.get(timeout=POLL_SECONDS):
                    display.show(*message)

    thread = threading.Thread(target=run, name="dlrm")
    try:
        thread.start()
        show_messages()
    except BaseException as error:
        errors.insert(0, error)
        if thread.ident is not None:
            with contextlib.suppress(Exception):  # a second Ctrl-C does not wait
                show_messages()
            ended.wait()
    finally:
        display.clear()
    if errors:
        del errors[1:]
        raise errors.pop()
    return results[0]
