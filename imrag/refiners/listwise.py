"""Listwise reranking by a language model, in sliding windows, after RankVicuna (Pradeep et al., 2023)."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from pydantic import Field

from imrag.models.chat import Chat
from imrag.models.prompts import Show, Task
from imrag.protocols import Search
from imrag.refiners.writer import Writer
from imrag.types import Hit

_LABEL = re.compile(r"\[(\d+)\]")


@dataclass(kw_only=True)
class ListwiseRefiner(Writer):
    """Windows overlap by half and move from the last candidate to the first, so that any one can rise to the top."""

    window: Annotated[int, Field(ge=2)] = 5

    def refine(self, searches: Sequence[Search], candidates: Sequence[Sequence[Hit]]) -> list[list[Hit]]:
        return _slide(self.write, self.window, searches, candidates)


@dataclass(kw_only=True)
class ServedListwiseRefiner(Chat):
    window: Annotated[int, Field(ge=2)] = 10

    def refine(self, searches: Sequence[Search], candidates: Sequence[Sequence[Hit]]) -> list[list[Hit]]:
        return _slide(lambda tasks: [r.text for r in self.replies(tasks)], self.window, searches, candidates)


def _slide(
    write: Callable[[list[Task]], list[str]], size: int, searches: Sequence[Search], candidates: Sequence[Sequence[Hit]]
) -> list[list[Hit]]:
    ranked = [list(hits) for hits in candidates]
    ends = {row: len(hits) for row, hits in enumerate(ranked) if len(hits) > 1}
    while ends:
        spans = {row: slice(max(0, end - size), end) for row, end in ends.items()}
        written = write([_task(searches[row], ranked[row][span]) for row, span in spans.items()])
        for (row, span), text in zip(spans.items(), written, strict=True):
            window = ranked[row][span]
            ranked[row][span] = [window[place] for place in permutation(text, len(window))]
        ends = {row: span.stop - (size + 1) // 2 for row, span in spans.items() if span.start}
    return [[Hit(passage=hit.passage, score=-float(rank)) for rank, hit in enumerate(hits)] for hits in ranked]


def permutation(text: str, size: int) -> list[int]:
    """Numbers out of range and repeats are dropped, and what the model left out follows in its old order."""
    named = [int(number) - 1 for number in _LABEL.findall(text) or re.findall(r"\d+", text) if len(number) < 9]
    return list(dict.fromkeys([*(place for place in named if 0 <= place < size), *range(size)]))


def _task(search: Search, hits: Sequence[Hit]) -> Task:
    return partial(prompt, search, hits), [*search.evidence, *(hit.passage for hit in hits)]


def prompt(search: Search, hits: Sequence[Hit], show: Show) -> str:
    def plain(text: str) -> str:
        # A footnote mark in a passage would read as a candidate's label.
        return _LABEL.sub(r"(\1)", text)

    return "\n".join(
        [
            *(f"[{number}] {plain(show(hit.passage))}" for number, hit in enumerate(hits, 1)),
            f"Question: {plain(search.question.text)}",
            *(f"Already known: {plain(show(passage))}" for passage in search.evidence),
            f"Search: {plain(search.query)}",
            f"Order the {len(hits)} numbered passages by how well they meet the search, best first. "
            "Give only their numbers, each in square brackets, with > between them.",
        ]
    )
