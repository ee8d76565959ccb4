"""Finds the passages of an index that a user's gold passages quote, since the index cut the documents its own way."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from imrag.data.profiles import holds
from imrag.data.text import words
from imrag.errors import DataError
from imrag.types import Example, Passage

_RUN = 3
_LEAST_SHARE = 0.5

Run = tuple[str, ...]


def _runs(passage: Passage) -> set[Run]:
    said = words(passage.text)
    return set(zip(*(said[start:] for start in range(_RUN)), strict=False))


def located(examples: Sequence[Example], passages: Iterable[Passage], source: str) -> list[Example]:
    """Returns the examples, with each quote replaced by the passage that holds most of it."""
    quotes = {quote: _runs(quote) for e in examples if e.labels and e.labels.quoted for quote in e.labels.gold}
    by_run: dict[Run, list[Passage]] = defaultdict(list)
    for quote, runs in quotes.items():
        for run in runs:
            by_run[run].append(quote)
    matches: dict[Passage, list[tuple[int, Passage]]] = defaultdict(list)
    for passage in passages:
        runs = _runs(passage)
        for quote, shared in Counter(quote for run in runs for quote in by_run.get(run, ())).items():
            # A quote may be part of a passage, or span several.
            if shared >= _LEAST_SHARE * min(len(runs), len(quotes[quote])):
                matches[quote].append((shared, passage))
    return [_with_passages(example, matches, source) for example in examples]


def _with_passages(example: Example, matches: dict[Passage, list[tuple[int, Passage]]], source: str) -> Example:
    labels = example.labels
    if labels is None or not labels.quoted:
        return example
    gold = []
    for quote in labels.gold:
        if not matches[quote]:
            raise DataError(
                f"{source}: question {example.question.id}: the index has no passage with the gold text "
                f"'{quote.text[:60]}'; quote at least {_RUN} words as the document has them"
            )
        answer = labels.answer if holds(quote.text, labels.answer) else ""
        gold.append(max(matches[quote], key=lambda match: (holds(match[1].text, answer), match[0]))[1])
    distinct = tuple(dict.fromkeys(gold))
    facts = tuple((passage.title, 0) for passage in distinct)
    return replace(example, labels=replace(labels, gold=distinct, supporting_facts=facts, quoted=False))
