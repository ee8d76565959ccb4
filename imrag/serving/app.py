"""The routes. Requests are worked on one at a time, so that none can change another's result."""

from collections.abc import Callable
from typing import Any

from anyio import CapacityLimiter, to_thread
from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, NonNegativeInt

from imrag.assistant import Assistant, checked_question
from imrag.errors import DataError, ImragError, ServerError
from imrag.index.corpus import Corpus
from imrag.protocols import Retriever, Search
from imrag.retrieval.search_r1 import to_wire
from imrag.runtime import progress
from imrag.runtime.version import __version__
from imrag.serving.guards import Guard
from imrag.types import Question


class _Retrieve(BaseModel):
    queries: list[str]
    topk: NonNegativeInt | None = None
    return_scores: bool | None = False
    details: bool = False
    corpus: str | None = None
    """The hash that the client began with."""


class _Ask(BaseModel):
    question: str


def make_app(
    corpus: Corpus,
    retriever: Retriever,
    assistant: Callable[[], Assistant],
    guard: Guard,
    *,
    topk: int,
    max_topk: int,
    max_hits: int,
) -> FastAPI:
    # The generated documentation's page would load its scripts from the internet.
    app, turn = FastAPI(openapi_url=None), CapacityLimiter(1)

    async def in_turn(work: Callable[[], Any]) -> JSONResponse:
        try:
            return await to_thread.run_sync(lambda: JSONResponse(work()), limiter=turn)
        except (ImragError, OSError) as error:
            progress.warn(str(error))
            raise HTTPException(502 if isinstance(error, ServerError) else 500, str(error)) from error

    @app.get("/health")
    async def health(request: Request) -> dict[str, Any]:
        """A probe has no token, and learns only that the server is up."""
        if guard.refusal(request):
            return {"status": "ok"}
        held = {"corpus": corpus.hash, "passages": corpus.size, "has_sentences": corpus.has_sentences}
        return {"status": "ok", "imrag": __version__, **held, "max_hits": max_hits}

    @app.post("/retrieve")
    async def retrieve(request: Request) -> JSONResponse:
        body = await guard.read(request, _Retrieve)
        k = body.topk or topk
        if k > max_topk:
            raise HTTPException(422, f"topk: {k} is above this server's max_topk of {max_topk}")
        if (hits := k * len(body.queries)) > max_hits:
            raise HTTPException(
                422,
                f"queries times topk is {hits:,}, above this server's max_hits of {max_hits:,}; "
                "send fewer queries at once",
            )
        if body.corpus not in (None, corpus.hash):
            raise HTTPException(409, f"corpus: this server now holds {corpus.hash}, not {body.corpus}")

        def work() -> dict[str, Any]:
            searches = [Search(query=query, question=Question(id="", text=query)) for query in body.queries]
            found = retriever.retrieve(searches, k) if searches else []
            wired = [
                [to_wire(h, scored=bool(body.return_scores), details=body.details) for h in hits] for hits in found
            ]
            return {"result": wired}

        return await in_turn(work)

    @app.post("/ask")
    async def ask(request: Request) -> JSONResponse:
        try:
            question = checked_question((await guard.read(request, _Ask)).question)
        except DataError as error:
            raise HTTPException(422, str(error)) from error
        return await in_turn(lambda: assistant().ask(question).to_dict())

    return app
