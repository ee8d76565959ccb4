"""Multi-query search: a language model rewrites the query, and the rankings are fused."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveInt

from imrag.data.text import words
from imrag.models.generator import TextGenerator
from imrag.models.prompts import Request, Show
from imrag.protocols import Retriever, Search
from imrag.retrieval.hybrid import fuse
from imrag.types import Hit

# A small model cannot write a list, so each rewrite has an instruction of its own.
_INSTRUCTIONS = (
    "Text: {}\nGenerate a question that means the same as the text.",
    "Text: {}\nGenerate a short question about the main person or work in the text.",
    "Write a question similar to this one. Do not answer it.\nOriginal question: {}\nSimilar question:",
    "Text: {}\nGenerate a different question about the text.",
)


@dataclass(kw_only=True)
class MultiQuery:
    """Fuses the hits of `base` for the query and for the `writer`'s rewrites of it."""

    base: Retriever
    writer: TextGenerator
    rewrites: Annotated[int, Field(ge=1, le=4)] = 4
    depth: PositiveInt = 50
    offset: NonNegativeFloat = 60.0

    def retrieve(self, searches: Sequence[Search], k: int) -> list[list[Hit]]:
        queries = self.queries([search.query for search in searches])
        variants = [
            replace(search, query=query) for search, own in zip(searches, queries, strict=True) for query in own
        ]
        rankings = iter(self.base.retrieve(variants, max(k, self.depth)))
        return [fuse(list(islice(rankings, len(own))), self.offset)[:k] for own in queries]

    def queries(self, originals: Sequence[str]) -> list[list[str]]:
        instructions = _INSTRUCTIONS[: self.rewrites]
        tasks = [Request(partial(_prompt, instruction, query)) for query in originals for instruction in instructions]
        written = iter(self.writer.generate_cached(tasks))
        return [_distinct(query, list(islice(written, len(instructions)))) for query in originals]


def _prompt(instruction: str, query: str, _: Show) -> str:
    return instruction.format(query)


def _distinct(query: str, rewrites: Sequence[str]) -> list[str]:
    found = {tuple(words(query)): query}
    for rewrite in rewrites if query.strip() else ():
        if said := tuple(words(rewrite)):
            found.setdefault(said, rewrite)
    return list(found.values())
