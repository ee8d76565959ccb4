"""Streams a search as server-sent events."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable
from dataclasses import replace
from typing import Any

from fastapi import HTTPException
from fastapi import Request as HTTPRequest
from fastapi.responses import StreamingResponse

from imrag.assistant.answer import Answer
from imrag.assistant.asking import AbandonedError, Request
from imrag.errors import DataError, ImragError, ServerError
from imrag.runtime import progress
from imrag.serving.worker import Worker
from imrag.types import Round

FAILURES = (ImragError, OSError)


def status_of(error: Exception) -> int:
    """Also tells the operator of any failure that is not the client's."""
    if isinstance(error, DataError):
        return 422
    if isinstance(error, AbandonedError):
        return 503
    progress.warn(str(error))
    return 502 if isinstance(error, ServerError) else 500


async def unfolding(worker: Worker, request: Request) -> AsyncIterator[Round | Answer]:
    """Yields each round as it is played, and then the answer."""
    loop, rounds = asyncio.get_running_loop(), asyncio.Queue[Round | None]()

    def show(round_: Round) -> None:
        loop.call_soon_threadsafe(rounds.put_nowait, round_)

    answering = asyncio.create_task(worker.answer(replace(request, on_round=show)))
    answering.add_done_callback(lambda _: rounds.put_nowait(None))
    try:
        while (round_ := await rounds.get()) is not None:
            yield round_
        yield await answering
    finally:
        # A client that has left gives up its place in the queue.
        answering.cancel()


async def while_connected(connection: HTTPRequest, answering: Awaitable[Answer]) -> Answer:
    """A client that leaves stops its work. Its request's body must have been read."""
    task, leaving = asyncio.ensure_future(answering), asyncio.ensure_future(connection.receive())
    try:
        await asyncio.wait([task, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not task.done():
            raise HTTPException(499, "the client has left")
        return task.result()
    finally:
        task.cancel()
        leaving.cancel()


def event(data: Any, name: str | None = None) -> str:
    return f"event: {name}\n" * bool(name) + f"data: {json.dumps(data)}\n\n"


def streamed(events: AsyncIterator[str]) -> StreamingResponse:
    # The second header keeps nginx from holding events back.
    headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return StreamingResponse(events, media_type="text/event-stream", headers=headers)
