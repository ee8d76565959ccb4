"""Listwise reranking by a language model, in sliding windows, after RankVicuna (Pradeep et al., 2023)."""

import copy
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from imrag.models.generator import TextGenerator
from imrag.models.language_model import LanguageModel
from imrag.models.prompts import Request, Show
from imrag.protocols import Search
from imrag.runtime import progress
from imrag.types import Hit

_LABEL = re.compile(r"\[(\d+)\]")


@dataclass(kw_only=True, eq=False)
class ListwiseRefiner(TextGenerator):
    """A language model orders the candidates, in windows that overlap by half, from the last to the first."""

    name = "refiner"
    batch_size: PositiveInt = 8
    window: Annotated[int, Field(ge=2)] = 5
    prompt: Literal["plain", "rank_vicuna"] = "plain"
    """`rank_vicuna` is the wording that RankVicuna was trained on."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.asked = self.unparsed = self.reported = 0

    def load(self) -> LanguageModel:
        model = copy.copy(super().load())
        if self.prompt == "rank_vicuna":
            model.tokenizer = model.tokenizer.bare()
        return model

    def refine(self, searches: Sequence[Search], candidates: Sequence[Sequence[Hit]]) -> list[list[Hit]]:
        ranked = [list(hits) for hits in candidates]
        ends = {row: len(hits) for row, hits in enumerate(ranked) if len(hits) > 1}
        while ends:
            spans = {row: slice(max(0, end - self.window), end) for row, end in ends.items()}
            replies = self.generate([self._request(searches[row], ranked[row][span]) for row, span in spans.items()])
            for (row, span), reply in zip(spans.items(), replies, strict=True):
                window = ranked[row][span]
                ranked[row][span] = [window[place] for place in permutation(reply.text, len(window))]
                self.asked += 1
                self.unparsed += not _named(reply.text, len(window))
            ends = {row: span.stop - (self.window + 1) // 2 for row, span in spans.items() if span.start}
        # Again only once the count has doubled, or the warnings would fill the log.
        if self.unparsed > 2 * self.reported:
            self.reported = self.unparsed
            progress.warn(
                f"{self.unparsed} of the Refiner's {self.asked} rankings so far could not be parsed, "
                "and left the candidates in their order"
            )
        return [[Hit(passage=hit.passage, score=-float(rank)) for rank, hit in enumerate(hits)] for hits in ranked]

    def _request(self, search: Search, hits: Sequence[Hit]) -> Request:
        render = prompt if self.prompt == "plain" else rank_vicuna_prompt
        return Request(partial(render, search, hits), [*search.evidence, *(hit.passage for hit in hits)])


def _named(text: str, size: int) -> list[int]:
    numbers = [int(number) for number in _LABEL.findall(text) or re.findall(r"\d+", text) if len(number) < 9]
    return [number - 1 for number in numbers if 1 <= number <= size]


def permutation(text: str, size: int) -> list[int]:
    """Numbers out of range and repeats are dropped, and what the model left out follows in its old order."""
    return list(dict.fromkeys([*_named(text, size), *range(size)]))


def _plain(text: str) -> str:
    """A footnote mark in a passage would read as a candidate's label."""
    return _LABEL.sub(r"(\1)", text)


def prompt(search: Search, hits: Sequence[Hit], show: Show) -> str:
    return "\n".join(
        [
            *(f"[{number}] {_plain(show(hit.passage))}" for number, hit in enumerate(hits, 1)),
            f"Question: {_plain(search.question.text)}",
            *(f"Already known: {_plain(show(passage))}" for passage in search.evidence),
            f"Search: {_plain(search.query)}",
            f"Order the {len(hits)} numbered passages by how well they meet the search, best first. "
            "Give only their numbers, each in square brackets, with > between them.",
        ]
    )


def rank_vicuna_prompt(search: Search, hits: Sequence[Hit], show: Show) -> str:
    """The checkpoint was trained on this wording, which is Pradeep et al.'s, between the roles of a Vicuna chat."""
    query, count = _plain(search.query), len(hits)
    headings = [hit.passage.heading for hit in hits]
    texts = [show(hit.passage).removeprefix(f"{hit.passage.heading}: ") for hit in hits]
    passages = "".join(
        f"[{number}] {_plain(f'Title: {heading} Content: {text}')}\n"
        for number, (heading, text) in enumerate(zip(headings, texts, strict=True), 1)
    )
    return (
        "A chat between a curious user and an artificial intelligence assistant. "
        "The assistant gives helpful, detailed, and polite answers to the user's questions. "
        f"USER: I will provide you with {count} passages, each indicated by a numerical identifier []. "
        f"Rank the passages based on their relevance to the search query: {query}.\n\n"
        f"{passages}Search Query: {query}.\n"
        f"Rank the {count} passages above based on their relevance to the search query. "
        "All the passages should be included and listed using identifiers, in descending order of relevance. "
        "The output format should be [] > [], e.g., [4] > [2], "
        "Only respond with the ranking results, do not say any word or explain. ASSISTANT:"
    )
