"""Lets SIGTERM and Ctrl-C wait until the work in hand is saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from imrag.runtime import ranks


class Interrupted(KeyboardInterrupt):
    """A signal ended the run. Not an Exception, so that a sweep stops too."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number


class StopRequest:
    def __init__(self) -> None:
        self._number: int | None = None

    def on_any_rank(self) -> bool:
        """Says whether any rank has been asked to stop. They all save, or none does."""
        asked = next(filter(None, ranks.gather(self._number)), None)
        self._number = self._number or asked
        return asked is not None

    def raise_if_set(self) -> None:
        """Call where everything is saved."""
        if self._number is not None:
            raise Interrupted(self._number)

    def receive(self, number: int, frame: FrameType | None) -> None:
        # A second Ctrl-C means now. Schedulers repeat SIGTERM without meaning that.
        if number == signal.SIGINT:
            self.raise_if_set()
        self._number = number


@contextmanager
def deferred() -> Iterator[StopRequest]:
    request = StopRequest()
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, request.receive) for number in numbers}
    try:
        yield request
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    request.raise_if_set()
