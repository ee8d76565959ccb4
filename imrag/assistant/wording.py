"""Has a served model word short answers in whole sentences, with numbered citations."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from imrag.assistant.answer import Answer
from imrag.models.generator import TextGenerator
from imrag.models.prompts import Request, Show

# After a word with no space, it is an index in code.
_MARK = re.compile(r"(?: |(?<!\w))\[(\d+)\]")


def in_sentences(model: TextGenerator, answers: Sequence[Answer]) -> list[Answer]:
    cited = {place: answer for place, answer in enumerate(answers) if answer.found and answer.citations}
    replies = model.generate([Request(partial(_prompt, answer)) for answer in cited.values()])
    worded = list(answers)
    for (place, answer), reply in zip(cited.items(), replies, strict=True):
        text = _citing(reply.text or answer.text or "", len(answer.by_number()))
        worded[place] = replace(answer, in_sentences=text, cut=reply.cut)
    return worded


def _prompt(answer: Answer, _: Show) -> str:
    sources = [" ".join([f"{group[0].title}:", *(c.sentence for c in group)]) for group in answer.by_number()]
    return "\n".join(
        [
            *(f"[{number}] {source}" for number, source in enumerate(sources, 1)),
            f"Question: {answer.monologue.question.text}",
            f"Short answer: {answer.text}",
            "Give this answer in one or two whole sentences, from the numbered sources alone. "
            "After each fact, put its source's number in square brackets.",
        ]
    )


def _citing(text: str, sources: int) -> str:
    """Drops a number that no source has. A text that cites nothing rests on them all."""
    text = _MARK.sub(lambda mark: mark[0] * (1 <= int(mark[1]) <= sources), " ".join(text.split()))
    return text if _MARK.search(text) else f"{text} {''.join(f'[{n}]' for n in range(1, sources + 1))}".strip()
