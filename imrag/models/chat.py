"""A model behind an OpenAI-compatible server, such as vLLM, llama.cpp or Ollama. It cannot score a given text."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from imrag.data.records import as_text
from imrag.errors import ServerError, first_line
from imrag.models.thinking import split_thinking
from imrag.runtime.addresses import checked_url, excerpt, host_of, is_loopback, secret
from imrag.runtime.extras import require
from imrag.types import Transition

KEY = "OPENAI_API_KEY"
Messages = list[dict[str, Any]]
_HINTS = {401: f"; check {KEY}", 404: "; check `model`, and that `url` ends in /v1"}
_PROBE_TOKENS = 1024


@dataclass(frozen=True, kw_only=True)
class Reply:
    text: str
    read: int
    written: int
    trimmed: bool = False
    cut: bool
    log_probs: tuple[float, ...] = ()
    """One for each token. A server gives them only on request, if at all."""
    transition: Transition | None = None
    """Only a local model has one."""
    thought: str = ""
    tool_arguments: str | None = None
    """Those of the first tool call that a server returned, as JSON."""
    endless: bool = False
    """It was cut, and had not ended after many more tokens either, so it may be untagged thinking."""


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
        self._probe: Reply | None = None

    def replies(self, conversations: Sequence[Messages], **fields: Any) -> list[Reply]:
        """`fields` are OpenAI's."""
        pool = ThreadPoolExecutor(self._settings.concurrency)
        try:
            return list(pool.map(lambda messages: self._reply(messages, fields), conversations))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _reply(self, messages: Messages, wanted: dict[str, Any]) -> Reply:
        reply = self._request(messages, wanted)
        thinks = bool(reply.thought and not reply.text)
        if reply.cut and reply.text and not reply.thought:
            # Where the template opens the thinking, a cut reply has no tag. A longer one shows whether it does.
            longer = {"max_tokens": max(_PROBE_TOKENS, 2 * wanted["max_tokens"])}
            self._probe = self._probe or self._request(messages, wanted | longer)
            thinks, reply = bool(self._probe.thought), replace(reply, endless=self._probe.cut)
        if (
            reply.tool_arguments is None
            and (thinks or (reply.cut and not reply.text))
            and (reply.cut or "stop" not in wanted)
        ):
            raise ServerError(
                f"{self._settings.model} spent max_new_tokens={wanted['max_tokens']} on thinking; raise that key"
            )
        return reply

    def _request(self, messages: Messages, wanted: dict[str, Any]) -> Reply:
        with self._server_errors():
            done = self._complete(messages, wanted)
            choice, message = done.choices[0], done.choices[0].message
            thought, text = split_thinking(as_text(message.content or "", "content"))
            thought = thought or getattr(message, "reasoning", "") or getattr(message, "reasoning_content", "")
            # With thinking, the log-probabilities would be its tokens' too.
            tokens = getattr(choice.logprobs, "content", None) if "logprobs" in wanted and not thought else None
            return Reply(
                text=text,
                thought=as_text(thought or "", "reasoning"),
                tool_arguments=str(message.tool_calls[0].function.arguments) if message.tool_calls else None,
                read=getattr(done.usage, "prompt_tokens", 0) or 0,
                written=getattr(done.usage, "completion_tokens", 0) or 0,
                cut=choice.finish_reason == "length",
                log_probs=tuple(float(token.logprob) for token in tokens or ()),
            )

    def _complete(self, messages: Messages, wanted: dict[str, Any]) -> Any:
        """OpenAI's reasoning models refuse `max_tokens`, `temperature`, `stop` and `logprobs`."""
        while True:
            fields = {name: value for name, value in wanted.items() if name not in self._refused}
            if "max_tokens" in self._refused:
                fields["max_completion_tokens"] = wanted["max_tokens"]
            try:
                return self._client.chat.completions.create(
                    model=self._settings.model,
                    messages=messages,
                    extra_body=self._settings.extra_body,
                    **fields,
                )
            except self._openai.APIStatusError as error:
                text = error.response.text
                named = {name for name in fields if name == error.param or f"'{name}'" in text}
                refused = named & {"max_tokens", "temperature", "logprobs", "stop"}
                if error.status_code == 403 and "logprobs" in fields and "logprobs" in text:
                    refused = {"logprobs"}
                elif not (refused and re.search("unsupported|not support", text, re.IGNORECASE)):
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
