"""OpenAI's chat completions, so that its clients and chat front ends can use the agent."""

import json
import re
import textwrap
import time
import uuid
from collections.abc import AsyncIterator
from itertools import pairwise
from typing import Any

from imrag.assistant.answer import Answer
from imrag.assistant.asking import LONGEST_QUESTION, Request, request_for
from imrag.errors import DataError
from imrag.models.thinking import split_thinking
from imrag.serving.events import FAILURES, event, status_of, unfolding
from imrag.serving.schemas import Chat, Message
from imrag.serving.worker import Worker

MODEL = "imrag"
# Front ends render Markdown, in which a document could load a picture, pass for a link, or lose its marks to emphasis.
_MARKUP = re.compile(
    r"[\\<*`~]|\[(?!\d+\](?![(:]))|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|^(?:>|#(?=#*(?: |$))|[+-](?=[ -]|$))"
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)] |[.)]$)")
_DETAILS = re.compile(r'<details type="reasoning".*?</details>', re.DOTALL)


def housekeeping(body: Chat) -> str | None:
    """Answers a front end's own request for a title, tags or suggestions, which needs no search."""
    task = _text(body.messages[-1]).lstrip() if body.messages else ""
    if not task.startswith("### Task:"):
        return None
    asked = re.findall(r"^USER: (.+)", task.rpartition("<chat_history>")[2], re.MULTILINE)
    title = textwrap.shorten(asked[0], 60, placeholder="...") if asked else "Questions"
    return json.dumps({"title": title, "tags": ["General"], "follow_ups": [], "queries": [], "text": ""})


def plain_completion(content: str, *, stream: bool) -> dict[str, Any]:
    choice = {"index": 0, "delta" if stream else "message": {"role": "assistant", "content": content}}
    return _heading("chat.completion" + ".chunk" * stream) | {"choices": [choice | {"finish_reason": "stop"}]}


def chat_request(body: Chat) -> Request:
    """The last message is the question, and those before it are the history. System messages are left out."""
    said = [(message.role, _text(message)) for message in body.messages if message.role in ("user", "assistant")]
    if not said or said[-1][0] != "user":
        raise DataError("messages: the last must be the user's question")
    # An earlier message that was refused must not refuse the later.
    history = [
        (question, _earlier_answer(reply))
        for (asker, question), (replier, reply) in pairwise(said)
        if (asker, replier) == ("user", "assistant") and question.strip() and len(question) <= LONGEST_QUESTION
    ]
    return request_for(said[-1][1], history, body.within or ())


def _earlier_answer(reply: str) -> str:
    """A front end may send the rounds back as thinking."""
    first = split_thinking(_DETAILS.sub("", reply))[1].partition("\n")[0]
    return "" if first.startswith("Not found.") else re.sub(r"\\(.)", r"\1", first)


def _text(message: Message) -> str:
    content = message.content or ""
    return content if isinstance(content, str) else " ".join(part.text for part in content if part.text)


def _plain(text: str) -> str:
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", " ".join(text.split())))


def _content(answer: Answer) -> str:
    sources = [
        f"[{group[0].number}] {_plain(group[0].source)}\n> {_plain(' '.join(c.sentence for c in group))}"
        for group in answer.by_number()
    ]
    return "\n\n".join(filter(None, [_plain(answer.reply), _plain(answer.verdict or ""), *sources]))


def _heading(kind: str) -> dict[str, Any]:
    return {"id": f"chatcmpl-{uuid.uuid4().hex}", "object": kind, "created": int(time.time()), "model": MODEL}


def _finish_reason(answer: Answer) -> str:
    return "length" if answer.cut and answer.found else "stop"


def _usage(answer: Answer) -> dict[str, int]:
    read, written = answer.monologue.usage.prompt_tokens, answer.monologue.usage.generated_tokens
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


def completion(answer: Answer) -> dict[str, Any]:
    message = {"role": "assistant", "content": _content(answer)}
    choice = {"index": 0, "message": message, "finish_reason": _finish_reason(answer)}
    return _heading("chat.completion") | {"choices": [choice], "usage": _usage(answer)}


def error_body(message: str, status: int) -> dict[str, Any]:
    return {"error": {"message": message, "type": "invalid_request_error" if status < 500 else "server_error"}}


async def chunks(worker: Worker, request: Request, *, with_usage: bool) -> AsyncIterator[str]:
    """The rounds go as `reasoning_content`, which front ends show as the model's thinking."""
    heading = _heading("chat.completion.chunk")

    def chunk(finish_reason: str | None = None, **delta: str) -> str:
        return event(heading | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})

    yield chunk(role="assistant", content="")
    try:
        async for step in unfolding(worker, request):
            if isinstance(step, Answer):
                yield chunk(content=_content(step))
                yield chunk(_finish_reason(step))
                if with_usage:
                    yield event(heading | {"choices": [], "usage": _usage(step)})
            else:
                yield chunk(reasoning_content=f"Searching: {_plain(step.query)}\n\n")
    except FAILURES as error:
        yield event(error_body(str(error), status_of(error)))
    yield "data: [DONE]\n\n"
