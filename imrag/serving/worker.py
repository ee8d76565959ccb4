"""The one thread that uses the index and the models. Questions that wait together are answered in one batch."""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from imrag.assistant.answer import Answer
from imrag.assistant.asking import AbandonedError, Assistant, Request
from imrag.errors import ImragError, ServerError
from imrag.index.corpus import Corpus
from imrag.index.manifest import CATALOGUE
from imrag.protocols import Retriever
from imrag.runtime import progress

Result = TypeVar("Result")

_BATCH = 16


@dataclass(frozen=True, kw_only=True)
class Served:
    corpus: Corpus
    retriever: Retriever
    assistant: Callable[[], Assistant]


class Worker:
    def __init__(self, open_index: Callable[[], Served], index: Path | None) -> None:
        self._open, self._index, self._thread = open_index, index, ThreadPoolExecutor(1)
        self._waiting: deque[tuple[Request, Future[Answer]]] = deque()
        self._open_requests: set[Request] = set()
        self._stamp = self._stamp_now()
        self._served = open_index()

    async def run(self, work: Callable[[Served], Result]) -> Result:
        return await asyncio.wrap_future(self._thread.submit(lambda: work(self._current())))

    async def corpus(self) -> Corpus:
        """Does not wait for other work, unless the index has been updated."""
        return self._served.corpus if self._stamp == self._stamp_now() else await self.run(lambda now: now.corpus)

    async def answer(self, request: Request) -> Answer:
        future: Future[Answer] = Future()
        self._waiting.append((request, future))
        self._open_requests.add(request)
        self._thread.submit(self._answer_waiting)
        try:
            return await asyncio.wrap_future(future)
        finally:
            request.abandoned.set()
            self._open_requests.discard(request)

    def stop(self) -> None:
        """Ends every question at its next round."""
        for request in list(self._open_requests):
            request.abandoned.set()

    def _answer_waiting(self) -> None:
        taken = [self._waiting.popleft() for _ in range(min(_BATCH, len(self._waiting)))]
        if wanted := [(request, future) for request, future in taken if future.set_running_or_notify_cancel()]:
            self._answer(wanted)

    def _answer(self, batch: list[tuple[Request, Future[Answer]]]) -> None:
        try:
            answers = self._current().assistant().answer([request for request, _ in batch])
        except Exception as error:  # each request's own handler reports it
            for request, future in batch:
                if len(batch) == 1 or isinstance(error, ServerError | AbandonedError):
                    future.set_exception(error)
                else:
                    # One bad question must not fail the others, whose rounds may have been shown already.
                    self._answer([(replace(request, on_round=None), future)])
        else:
            for (_, future), answer in zip(batch, answers, strict=True):
                future.set_result(answer)

    def _stamp_now(self) -> tuple[int, int] | None:
        """An update ends by replacing the catalogue."""
        try:
            status = None if self._index is None else (self._index / CATALOGUE).stat()
        except OSError:
            return None
        return None if status is None else (status.st_ino, status.st_mtime_ns)

    def _current(self) -> Served:
        """The old edition's files are mapped, so it goes on serving if the new one cannot be opened."""
        if (stamp := self._stamp_now()) != self._stamp:
            try:
                self._served = self._open()
            except (ImragError, OSError) as error:
                progress.warn(f"the updated index cannot be opened, so the earlier one is still served: {error}")
            self._stamp = stamp
        return self._served
