"""Gives each call on a model a session: an idle one for a request, and a new one for long work."""

from collections.abc import Callable
from typing import Any, TypeVar

from .frames import row_count
from .library import WARNING, DlrmOptions, OnMessage, decode
from .messages import warn
from .session import Session, Weights
from .worker import call_interruptibly

Result = TypeVar("Result")
QUICK_ROWS = 1 << 14  # a call with no more is not worth interrupting


class SessionPool:
    def __init__(self, weights: Weights, threads: int) -> None:
        self.weights, self.threads = weights, threads
        self.idle: list[tuple[Session, list[str]]] = []  # each with the warnings that it collects

    def call(self, method: Callable[[Session, Any, Any], Result], frame: Any, extra: Any) -> Result:
        rows = row_count(frame)
        if rows is None or rows > QUICK_ROWS:
            return self.call_at_length(method, frame, extra)
        try:
            session, warnings = self.idle.pop()
        except IndexError:
            session, warnings = self.open_quick_session()
        try:
            return method(session, frame, extra)
        finally:
            while warnings:
                warn(warnings.pop(0))
            self.idle.append((session, warnings))

    def call_at_length(self, method: Callable[..., Result], *arguments: Any) -> Result:
        """In a session of its own, whose buffers then go."""
        return call_interruptibly(
            lambda options: method(Session(self.weights, options), *arguments), self.threads
        )

    def open_quick_session(self) -> tuple[Session, list[str]]:
        warnings: list[str] = []

        def collect(_: int, level: int, text: bytes) -> None:
            if level == WARNING:
                warnings.append(decode(text))

        options = DlrmOptions(message=OnMessage(collect), threads=self.threads)
        return Session(self.weights, options), warnings
