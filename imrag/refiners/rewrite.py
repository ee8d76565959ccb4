"""Rewriting: a language model restates the best candidates for the search at hand."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from pydantic import PositiveInt

from imrag.models.generator import TextGenerator
from imrag.models.prompts import Request, Show
from imrag.protocols import Search
from imrag.types import Hit, Passage


@dataclass(kw_only=True, eq=False)
class Rewriter(TextGenerator):
    """Rewrites the first `passages` candidates. Where the model writes nothing, the passage stays as it was."""

    name = "refiner"
    passages: PositiveInt = 1
    max_prompt_tokens: PositiveInt = 384
    max_new_tokens: PositiveInt = 64

    def refine(self, searches: Sequence[Search], candidates: Sequence[Sequence[Hit]]) -> list[list[Hit]]:
        requests = [
            Request(partial(_prompt, search, hit.passage), [hit.passage])
            for search, hits in zip(searches, candidates, strict=True)
            for hit in hits[: self.passages]
        ]
        texts = (reply.text for reply in self.generate(requests))
        return [
            [_rewritten(hit, next(texts)) for hit in hits[: self.passages]] + list(hits[self.passages :])
            for hits in candidates
        ]


def _prompt(search: Search, passage: Passage, show: Show) -> str:
    return "\n".join(
        [
            f"Passage: {show(passage)}",
            f"Question: {search.question.text}",
            "Restate in full sentences the facts of the passage that help with the question, keeping names and dates.",
        ]
    )


def _rewritten(hit: Hit, text: str) -> Hit:
    if not text:
        return hit
    return replace(hit, passage=Passage(title=hit.passage.title, sentences=(text,), source=hit.passage.whole))
