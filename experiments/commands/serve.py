"""`imrag serve` serves retrieval and answers over HTTP."""

import secrets
import socket
from collections.abc import Sequence
from functools import cache, partial
from typing import Annotated

from omegaconf import DictConfig
from pydantic import Field, PositiveInt

from imrag.assistant.building import assistant_of, parts_for_questions
from imrag.errors import ConfigError
from imrag.loading.components import checked
from imrag.loading.compose import resolved
from imrag.loading.parts import Parts
from imrag.runtime.addresses import TOKEN, is_loopback, secret
from imrag.runtime.extras import require

from ..runner.launch import launch

_LIMITS = ("topk", "max_topk", "max_hits", "max_body_bytes")


def main(arguments: Sequence[str]) -> None:
    launch("serve", _serve, arguments)


def _serve(composed: DictConfig) -> None:
    uvicorn = require("uvicorn", extra="serve")
    require("fastapi", extra="serve")
    from imrag.serving.app import make_app
    from imrag.serving.guards import Guard
    from imrag.serving.worker import Served, Worker

    config = resolved(composed, also=("host", "port", "vision", *_LIMITS))
    host = checked("host", config["host"], str)
    port = checked("port", config["port"], Annotated[int, Field(ge=0, lt=65536)])
    topk, max_topk, max_hits, max_body_bytes = (checked(key, config[key], PositiveInt) for key in _LIMITS)
    if topk > max_topk:
        raise ConfigError(f"topk={topk} is above max_topk={max_topk}")
    given = secret(TOKEN)
    token = given or (None if is_loopback(host) else secrets.token_urlsafe(24))
    parts = None

    def open_index() -> Served:
        nonlocal parts
        parts = parts_for_questions(config, sharing=parts)
        served = Served(corpus=parts.corpus, retriever=parts.retriever, assistant=cache(partial(assistant_of, parts)))
        # Those who want only retrieval should not wait for the pretrained models, which load at the first question.
        if config["run"] not in (None, "pretrained"):
            served.assistant()
        return served

    worker = Worker(open_index, Parts(config).index)
    guard = Guard(token=token, loopback=is_loopback(host), max_body_bytes=max_body_bytes)
    app = make_app(worker, guard, topk=topk, max_topk=max_topk, max_hits=max_hits)
    with _listener(host, port) as listener:
        print(f"Serving on http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}", flush=True)
        if token != given:
            print(f"Other machines can reach it, so requests need this token: {TOKEN}={token}", flush=True)

        class Server(uvicorn.Server):  # type: ignore[misc, name-defined]
            def handle_exit(self, *signal: object) -> None:
                """Open requests then end by themselves. Cancelled, each would print a traceback."""
                worker.stop()
                super().handle_exit(*signal)

        Server(uvicorn.Config(app, log_level="warning")).run([listener])


def _listener(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise ConfigError(f"cannot listen on host={host} port={port}: {error.strerror}") from error
    # Inherited by each connection. Without it, a reply on one that is kept alive waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
