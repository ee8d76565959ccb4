"""Tool calling: through OpenAI's `tools` on a server, and through the chat template's on a local model."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

from jinja2 import TemplateError

from imrag.errors import ConfigError
from imrag.models.chat import Messages, Reply
from imrag.models.generator import short_answer
from imrag.models.prompts import Show
from imrag.models.thinking import is_thinking, split_thinking
from imrag.models.tokenizer import BODY
from imrag.protocols import Action
from imrag.reasoner.conversation import Conversation
from imrag.types import Round

_SEARCH = {
    "name": "search",
    "description": "Returns the passages that best match a query about one fact.",
    "parameters": {
        "type": "object",
        "properties": {"query": {"type": "string", "description": "What to look for."}},
        "required": ["query"],
    },
}
_QUERY = "QUERY0TEXT"
_TAG = re.compile(r"<(?=/?(tool_call|tool_response|think)>)")


@dataclass(kw_only=True, eq=False)
class ToolCalling(Conversation):
    """A reply that calls no tool is the answer. Of several calls in one reply, the first is played."""

    request_fields: ClassVar[dict[str, Any]] = {"tools": [{"type": "function", "function": _SEARCH}]}

    instructions: str = (
        "Use the search tool for each fact that you need, one call at a time. "
        "Then reply with the answer alone: a name, a few words, yes or no."
    )

    def template_between_turns(self) -> str:
        """Also learns how the model writes a call, from one that its template renders."""
        tokenizer, text = self.language_model.tokenizer, ""
        user = {"role": "user", "content": "a"}
        with suppress(TemplateError, ValueError):
            text = tokenizer.chat(user, *_exchange(0, {"query": _QUERY}, BODY), **self.request_fields)
        if _QUERY not in text or BODY not in text:
            raise ConfigError(f"the chat template of {self.model} has no tools; use agent=search_r1")
        # The prompt up to where the model's turn begins, without any thinking that the template opens.
        header = re.sub(r"<think>\s*\Z", "", tokenizer.chat(user, **self.request_fields))
        before, after = text.removeprefix(header).split(_QUERY)
        end = min((e for e in map(tokenizer.piece, self.language_model.end_ids) if e in after), key=after.index)
        closing, _, between = after.partition(end)
        self._call = split_thinking(before + _QUERY)[1].removesuffix(_QUERY), closing
        return between

    def observation(self, round_: Round, show: Show) -> str:
        return _TAG.sub("&lt;", "\n".join(map(show, round_.kept))) or "Nothing was found."

    def messages(self, round_: Round, number: int, observation: str) -> Messages:
        return _exchange(number, json.dumps({"query": round_.query}), observation)

    def read(self, reply: Reply) -> Action:
        if reply.tool_arguments is not None:
            query = _in_json(reply.tool_arguments)
        elif self.server is None and (call := self._called(reply.text)) is not None:
            query = call
        else:
            answer = short_answer(reply)
            return Action(answer=answer.text) if answer.text and not answer.cut else Action(valid=False)
        return Action(query=" ".join(query.split())) if query.strip() else Action(valid=False)

    def _called(self, text: str) -> str | None:
        """Returns a call's query, which is empty if the call is malformed, or None if the text calls nothing."""
        before, closing = self._call
        if before.endswith('"'):
            query = _in_json(text)
        else:
            lead, end = (re.escape(part.strip()) for part in (before[before.rfind("query") :], closing.split()[0]))
            query = match[1] if (match := re.search(f"{lead}(.*?){end}", text, re.DOTALL)) else ""
        return query if query or before.split()[0] in text else None

    def write(self, action: Action) -> str:
        before, closing = self._call
        query = json.dumps(action.query, ensure_ascii=False)[1:-1] if before.endswith('"') else action.query
        said = action.answer or "" if action.query is None else f"{before}{query}{closing}"
        return f"{action.thought}\n</think>\n\n{said}" if is_thinking(self._opening[1]) else said


def _exchange(number: int, arguments: object, result: str) -> Messages:
    """Mistral wants an id of nine letters and digits. A template takes the arguments as an object, a server as text."""
    call = {"id": f"call{number:05}", "type": "function", "function": {"name": "search", "arguments": arguments}}
    return [
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "name": "search", "content": result},
    ]


def _in_json(text: str) -> str:
    match = re.search(r'"query"\s*:\s*("(?:[^"\\]|\\.)*")', text)
    with suppress(ValueError):
        return str(json.loads(match[1], strict=False)) if match else ""
    return ""
