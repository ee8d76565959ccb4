"""The passages that a Retriever searches. Labels play no part in building them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from imrag.data.splits import Splits
from imrag.errors import DataError
from imrag.files import digest
from imrag.types import Passage, Question


@dataclass(frozen=True, kw_only=True)
class Corpus:
    name: str
    passages: Sequence[Passage]
    scopes: Mapping[Question, Sequence[Passage]] | None = None
    """Where set, a question may search only its own passages."""

    @cached_property
    def hash(self) -> str:
        scopes = sorted([q.id, [p.id for p in passages]] for q, passages in (self.scopes or {}).items())
        return digest([[passage.id for passage in self.passages], scopes])

    @cached_property
    def _titles(self) -> frozenset[str]:
        return frozenset(passage.title for passage in self.passages)

    def holds(self, question: Question, titles: Iterable[str]) -> bool:
        within = self._titles if self.scopes is None else {passage.title for passage in self.scopes[question]}
        return all(title in within for title in titles)


def _distinct(passages: Iterable[Passage]) -> list[Passage]:
    # Sorted, so that the order of a file neither breaks ties nor hints at which paragraphs are gold.
    return sorted(set(passages), key=lambda passage: passage.id)


def _all_passages(data: Splits) -> list[Passage]:
    passages = _distinct(passage for example in data.everything for passage in example.paragraphs)
    if not passages:
        raise DataError("data.train and data.eval hold no 'context' paragraphs, so there is nothing to search")
    return passages


def pooled(*, data: Splits) -> Corpus:
    """Every paragraph of the train and evaluation files."""
    return Corpus(name="pooled", passages=_all_passages(data))


def distractor(*, data: Splits) -> Corpus:
    """Each question's own paragraphs."""
    scopes = {example.question: _distinct(example.paragraphs) for example in data.everything}
    return Corpus(name="distractor", passages=_all_passages(data), scopes=scopes)
