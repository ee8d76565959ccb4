"""The bodies of requests and replies, and the OpenAPI document that describes them."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel, ConfigDict, NonNegativeInt
from pydantic.json_schema import models_json_schema

from imrag.assistant.answer import Citation

_REFERENCE = "#/components/schemas/{model}"


class _Body(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Retrieve(_Body):
    queries: list[str]
    topk: NonNegativeInt | None = None
    return_scores: bool | None = False
    details: bool = False
    corpus: str | None = None
    """The hash that the client began with."""


class Turn(_Body):
    question: str
    answer: str | None
    found: bool = True
    standalone: str | None = None
    rounds: list[dict[str, Any]] = []
    """Their notes help to resolve a follow-up."""


class Ask(_Body):
    model_config = ConfigDict(extra="allow")

    question: str
    history: list[Turn] | None = None
    """The conversation so far, oldest first. Earlier replies of this route serve as they are."""
    within: str | list[str] | None = None
    """Only these files and folders are searched."""


class Part(_Body):
    text: str = ""


class Message(_Body):
    role: str
    content: str | list[Part] | None = None


class StreamOptions(_Body):
    include_usage: bool | None = False


class Chat(_Body):
    messages: list[Message]
    stream: bool | None = False
    stream_options: StreamOptions | None = None
    within: str | list[str] | None = None


class Kept(_Body):
    text: str
    title: str
    file: str | None
    page: int | None


class Round(_Body):
    thought: str
    query: str
    kept: list[Kept]
    note: str = ""


class Answer(_Body):
    question: str
    standalone: str
    found: bool
    answer: str | None
    """The best guess, even where `found` is false."""
    reply: str
    """What to show a person."""
    cut: bool
    unsettled: str | None
    guess: str | None
    support: float | None
    supported: bool | None
    citations: list[Citation]
    rounds: list[Round]
    stop: str | None
    from_picture: bool = False
    warnings: list[str] = []


def taking(body: type[BaseModel]) -> dict[str, Any]:
    """Describes a route's body. FastAPI cannot, since the guard reads it."""
    schema = {"$ref": _REFERENCE.format(model=body.__name__)}
    return {
        "requestBody": {"required": True, "content": {"application/json": {"schema": schema}}},
        "security": [{"token": []}, {}],
    }


def document(app: FastAPI) -> dict[str, Any]:
    described = get_openapi(title=app.title, version=app.version, routes=app.routes)
    _, bodies = models_json_schema([(body, "validation") for body in (Retrieve, Ask, Chat)], ref_template=_REFERENCE)
    described["components"]["schemas"] |= bodies["$defs"]
    described["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return described
