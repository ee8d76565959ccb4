"""The routes."""

from collections.abc import AsyncIterator
from pathlib import Path, PurePosixPath
from typing import Any

from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import FileResponse, JSONResponse, Response

from imrag.assistant import asking
from imrag.assistant.answer import Answer, round_to_dict
from imrag.protocols import Search
from imrag.retrieval.search_r1 import to_wire
from imrag.runtime.version import __version__
from imrag.serving import chat, schemas
from imrag.serving.events import FAILURES, event, status_of, streamed, unfolding, while_connected
from imrag.serving.guards import Guard
from imrag.serving.worker import Served, Worker
from imrag.types import Question

_ASSETS = Path(__file__).with_name("assets")
_PAGE = {
    "/": ("page.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
}
_POLICY = "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'"


def make_app(worker: Worker, guard: Guard, *, topk: int, max_topk: int, max_hits: int) -> FastAPI:
    # The generated documentation's page would load its scripts from the internet.
    app = FastAPI(title="imrag", version=__version__, openapi_url=None)
    for kind in (*FAILURES, HTTPException):
        app.add_exception_handler(kind, _failure)
    for path in _PAGE:
        app.add_api_route(path, _asset, include_in_schema=False)
    app.add_api_route("/openapi.json", lambda: schemas.document(app), include_in_schema=False)

    @app.get("/health")
    async def health(request: Request) -> dict[str, Any]:
        """A probe has no token, and learns only that the server is up."""
        if guard.refusal(request):
            return {"status": "ok"}
        corpus = await worker.corpus()
        held = {"corpus": corpus.hash, "passages": corpus.size, "has_sentences": corpus.has_sentences}
        return {"status": "ok", "imrag": __version__, **held, "max_hits": max_hits}

    @app.post("/retrieve", openapi_extra=schemas.taking(schemas.Retrieve))
    async def retrieve(request: Request) -> JSONResponse:
        """Searches the index, in Search-R1's protocol."""
        body = await guard.read(request, schemas.Retrieve)
        k = body.topk or topk
        if k > max_topk:
            raise HTTPException(422, f"topk: {k} is above this server's max_topk of {max_topk}")
        if (hits := k * len(body.queries)) > max_hits:
            raise HTTPException(
                422,
                f"queries times topk is {hits:,}, above this server's max_hits of {max_hits:,}; "
                "send fewer queries at once",
            )
        return await worker.run(lambda served: _hits(served, body, k))

    @app.post("/ask", openapi_extra=schemas.taking(schemas.Ask), response_model=schemas.Answer)
    async def ask(request: Request) -> Response:
        """Answers a question. With `Accept: text/event-stream`, each round comes as it is played."""
        body = await guard.read(request, schemas.Ask)
        asked = asking.request_for(body.question, [t.model_dump() for t in body.history or ()], body.within or ())
        ignored = [f"the field '{name}' is unknown, and was ignored" for name in body.model_extra or ()]
        more = {"warnings": ignored} if ignored else {}
        if request.headers.get("accept") == "text/event-stream":
            return streamed(_events(worker, asked, more))
        return JSONResponse((await while_connected(request, worker.answer(asked))).to_dict() | more)

    @app.post("/v1/chat/completions", openapi_extra=schemas.taking(schemas.Chat))
    async def chat_completions(request: Request) -> Response:
        """Answers the last message, in OpenAI's protocol."""
        body = await guard.read(request, schemas.Chat)
        if (content := chat.housekeeping(body)) is not None:
            done = chat.plain_completion(content, stream=bool(body.stream))
            return (
                Response(f"{event(done)}data: [DONE]\n\n", media_type="text/event-stream")
                if body.stream
                else JSONResponse(done)
            )
        asked, options = chat.chat_request(body), body.stream_options
        if body.stream:
            return streamed(chat.chunks(worker, asked, with_usage=bool(options and options.include_usage)))
        return JSONResponse(chat.completion(await while_connected(request, worker.answer(asked))))

    @app.get("/files")
    async def files(request: Request) -> list[str]:
        """Lists the folders and files that `within` may name."""
        if refusal := guard.refusal(request):
            raise refusal
        index = (await worker.corpus()).index
        paths = [PurePosixPath(file) for file in (index and index.files) or ()]
        return sorted({str(part) for path in paths for part in (path, *path.parents[:-1])})

    @app.get("/v1/models")
    async def models(request: Request) -> dict[str, Any]:
        """Lists the agent as the one model."""
        if refusal := guard.refusal(request):
            raise refusal
        return {"object": "list", "data": [{"id": chat.MODEL, "object": "model", "created": 0, "owned_by": "imrag"}]}

    return app


def _asset(request: Request) -> FileResponse:
    """The page holds nothing of the documents, so it needs no token."""
    name, kind = _PAGE[request.scope["route"].path]
    return FileResponse(_ASSETS / name, media_type=kind, headers={"Content-Security-Policy": _POLICY})


async def _failure(request: Request, error: Exception) -> JSONResponse:
    refusal = error if isinstance(error, HTTPException) else HTTPException(status_of(error), str(error))
    for_openai = chat.error_body(refusal.detail, refusal.status_code) if "/v1/" in request.scope["path"] else {}
    return JSONResponse({"detail": refusal.detail, **for_openai}, refusal.status_code, refusal.headers)


def _hits(served: Served, body: schemas.Retrieve, k: int) -> JSONResponse:
    if body.corpus not in (None, served.corpus.hash):
        raise HTTPException(409, f"corpus: this server now holds {served.corpus.hash}, not {body.corpus}")
    searches = [Search(query=query, question=Question(id="", text=query)) for query in body.queries]
    found = served.retriever.retrieve(searches, k) if searches else []
    wired = [[to_wire(hit, scored=bool(body.return_scores), details=body.details) for hit in hits] for hits in found]
    return JSONResponse({"result": wired})


async def _events(worker: Worker, request: asking.Request, more: dict[str, list[str]]) -> AsyncIterator[str]:
    try:
        async for step in unfolding(worker, request):
            if isinstance(step, Answer):
                yield event(step.to_dict() | more, "answer")
            else:
                yield event(round_to_dict(step), "round")
    except FAILURES as error:
        yield event({"detail": str(error), "status": status_of(error)}, "error")
