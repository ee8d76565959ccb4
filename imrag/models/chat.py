"""A model behind an OpenAI-compatible server, such as vLLM, llama.cpp or Ollama. It cannot score a given text."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from imrag.data.records import as_text
from imrag.errors import ServerError, first_line
from imrag.models.prompts import Request, fit_characters
from imrag.runtime.addresses import checked_url, excerpt, host_of, is_loopback, secret
from imrag.runtime.extras import require
from imrag.types import Transition

KEY = "OPENAI_API_KEY"
_HINTS = {401: f"; check {KEY}", 404: "; check `model`, and that `url` ends in /v1"}
# Some chat templates end with the opening tag, which the reply then lacks.
_THINKING = re.compile(r"\A(.*?</think>|\s*<think>.*)", re.DOTALL)


@dataclass(frozen=True, kw_only=True)
class Reply:
    text: str
    read: int
    written: int
    trimmed: bool
    cut: bool
    log_probs: tuple[float, ...] = ()
    """One for each token. A server gives them only on request, if at all."""
    transition: Transition | None = None
    """Only a local model has one."""


@dataclass(kw_only=True, eq=False)
class ServerSettings:
    model: str
    """A name on the Hub, a folder, or the server's name for the model."""
    url: str | None = None
    """An OpenAI-compatible server, ending in /v1. Its key goes in OPENAI_API_KEY."""
    extra_body: dict[str, Any] = field(default_factory=dict)
    """More fields for each request to the server."""
    concurrency: PositiveInt = 8
    timeout: PositiveFloat = 120.0
    retries: NonNegativeInt = 3


class Chat:
    def __init__(self, settings: ServerSettings) -> None:
        self._settings = settings
        self._openai = require("openai", extra="openai")
        self.url, self._key = checked_url(settings.url or "", KEY), secret(KEY)
        self._client = self._openai.OpenAI(
            base_url=self.url,
            # The client insists on a key, and a local server wants none.
            api_key=self._key or "none",
            timeout=settings.timeout,
            max_retries=settings.retries,
            http_client=self._openai.DefaultHttpxClient(trust_env=not is_loopback(host_of(self.url))),
        )
        # So that a wrong address does not surface after an hour of training. Not every server lists its models.
        with self._server_errors():
            try:
                self._client.models.with_raw_response.list()
            except self._openai.APIStatusError as error:
                if error.status_code == 401:
                    raise
        self._refused: set[str] = set()

    def replies(self, requests: Sequence[Request], characters: int, **fields: Any) -> list[Reply]:
        """The server's tokenizer is unknown, so a prompt's budget is in characters. `fields` are OpenAI's."""
        pool = ThreadPoolExecutor(self._settings.concurrency)
        try:
            return list(pool.map(lambda request: self.reply(*fit_characters(request, characters), fields), requests))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def reply(self, prompt: object, trimmed: bool, wanted: dict[str, Any]) -> Reply:
        with self._server_errors():
            done = self._complete(prompt, wanted)
            choice = done.choices[0]
            content = as_text(choice.message.content or "", "content")
            cut = choice.finish_reason == "length"
            read, written = (getattr(done.usage, count, 0) or 0 for count in ("prompt_tokens", "completion_tokens"))
            tokens = getattr(choice.logprobs, "content", None) if "logprobs" in wanted else None
            log_probs = tuple(float(token.logprob) for token in tokens or ())
        text = _THINKING.sub("", content).strip()
        thought = _THINKING.match(content) or any(
            getattr(choice.message, name, None) for name in ("reasoning", "reasoning_content")
        )
        if (thought and not text) or (cut and not content):
            raise ServerError(
                f"{self._settings.model} spent max_new_tokens={wanted['max_tokens']} on thinking; raise that key"
            )
        # They would be those of the thinking too.
        log_probs = () if thought else log_probs
        return Reply(text=text, read=read, written=written, trimmed=trimmed, cut=cut, log_probs=log_probs)

    def _complete(self, prompt: object, wanted: dict[str, Any]) -> Any:
        """OpenAI's reasoning models refuse `max_tokens` and any temperature. A refused field is sent no more."""
        while True:
            fields = {name: value for name, value in wanted.items() if name not in self._refused}
            if "max_tokens" in self._refused:
                fields["max_completion_tokens"] = wanted["max_tokens"]
            try:
                return self._client.chat.completions.create(
                    model=self._settings.model,
                    messages=[{"role": "user", "content": prompt}],
                    extra_body=self._settings.extra_body,
                    **fields,
                )
            except (self._openai.BadRequestError, self._openai.UnprocessableEntityError) as error:
                text = error.response.text
                refused = {name for name in fields if name == error.param or f"'{name}'" in text} - {
                    "max_completion_tokens"
                }
                if not refused or not re.search("unsupported|not support", text, re.IGNORECASE):
                    raise
                self._refused |= refused

    @contextmanager
    def _server_errors(self) -> Iterator[None]:
        """The client's own errors are not chained, since they hold the request with its key."""
        server = f"the model server at {self.url}"
        try:
            yield
        except self._openai.APIStatusError as error:
            hint = _HINTS.get(error.status_code, "")
            reply = excerpt(error.response.text, self._key)
            raise ServerError(f"{server} answers {error.status_code}: {reply}{hint}") from None
        except self._openai.OpenAIError as error:
            cause = excerpt(first_line(error), self._key).rstrip(".")
            raise ServerError(f"{server} failed: {cause}. Once it is up, the same command resumes") from None
        except (AttributeError, IndexError, TypeError, ValueError):
            raise ServerError(f"{server} does not answer as OpenAI's chat completions do") from None
