"""The Questioner and the Answerer on an OpenAI-compatible server."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from imrag.models.chat import Chat, Reply
from imrag.models.prompts import Show
from imrag.reasoner.actions import Action, parse
from imrag.reasoner.prompted import first_step, instructed_prompt
from imrag.reasoner.prompts import answerer_prompt
from imrag.types import Monologue

BRIEFLY = "Reply with the answer alone: a name, a few words, yes or no."
_LABEL = re.compile(r"\A\W*(short )?answer:", re.IGNORECASE)
# After a word with no space, it is an index in code.
_MARK = re.compile(r"(?: |(?<!\w))\[(\d+)\]")


def _write(
    chat: Chat, render: Callable[[Monologue, Show], str], monologues: Sequence[Monologue], temperature: float = 0.0
) -> list[Reply]:
    replies = chat.replies([(partial(render, m), m.evidence) for m in monologues], temperature)
    for monologue, reply in zip(monologues, replies, strict=True):
        monologue.usage.count(reply.read, reply.written, trimmed=reply.trimmed)
    return replies


class ServedQuestioner(Chat):
    def act(self, monologues: Sequence[Monologue], temperature: float = 0.0) -> list[Action]:
        replies = _write(self, instructed_prompt, monologues, temperature)
        return [parse(first_step(" ".join(_step(reply.text).split()))) for reply in replies]


class ServedAnswerer(Chat):
    def answer(self, monologues: Sequence[Monologue]) -> None:
        for monologue, reply in zip(monologues, _write(self, _briefly, monologues), strict=True):
            short = short_answer(reply)
            monologue.answer, monologue.answer_cut = short.text, short.cut

    def in_sentences(self, answers: Sequence[tuple[Monologue, Sequence[str]]]) -> list[Reply]:
        """Words each short answer for a person, citing its sources by their numbers from 1."""
        replies = self.replies([(partial(_with_sources, *answer), ()) for answer in answers])
        return [
            replace(reply, text=_citing(reply.text or monologue.answer or "", len(sources)))
            for reply, (monologue, sources) in zip(replies, answers, strict=True)
        ]


def short_answer(reply: Reply) -> Reply:
    """Keeps the first line, without a label or Markdown's emphasis."""
    first, _, rest = _LABEL.sub("", reply.text).strip("* \n").partition("\n")
    return replace(reply, text=first.strip("* "), cut=reply.cut and not rest)


def _step(text: str) -> str:
    """Returns the first line with an action. A chat model likes to explain itself, before and after."""
    return next((line for line in text.splitlines() if parse(first_step(line)).valid), text)


def _briefly(monologue: Monologue, show: Show) -> str:
    return f"{BRIEFLY}\n{answerer_prompt(monologue, show)}"


def _with_sources(monologue: Monologue, sources: Sequence[str], _: Show) -> str:
    return "\n".join(
        [
            *(f"[{number}] {source}" for number, source in enumerate(sources, 1)),
            f"Question: {monologue.question.text}",
            f"Short answer: {monologue.answer}",
            "Give this answer in one or two whole sentences, from the numbered sources alone. "
            "After each fact, put its source's number in square brackets.",
        ]
    )


def _citing(text: str, sources: int) -> str:
    """Drops a number that no source has. A text that cites nothing rests on them all."""
    text = _MARK.sub(lambda mark: mark[0] * (1 <= int(mark[1]) <= sources), " ".join(text.split()))
    return text if _MARK.search(text) else f"{text} {''.join(f'[{n}]' for n in range(1, sources + 1))}".strip()
