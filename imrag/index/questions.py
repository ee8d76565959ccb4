"""Loads a run's questions, and finds the passages of its index that a user's own gold passages quote."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import NonNegativeInt, PositiveInt

from imrag.data import beir
from imrag.data.columns import Columns
from imrag.data.derivations import with_derivations
from imrag.data.profiles import contains_phrase
from imrag.data.questions import parse, read_aliases, read_questions
from imrag.data.records import read_hub
from imrag.data.splits import Splits, of_types, split_several
from imrag.data.text import words
from imrag.errors import ConfigError, DataError
from imrag.index.folder import Index
from imrag.runtime.hub import SCHEME
from imrag.runtime.hub_files import hub_address, local_file
from imrag.runtime.ranges import Fraction
from imrag.types import Example, Passage

_SPLIT = re.compile(r"\w+(\[[-\d%:]*\])?(\+\w+(\[[-\d%:]*\])?)*")
_RUN = 3
_LEAST_SHARE = 0.5

Run = tuple[str, ...]


def load(
    *,
    train: str | list[str] | None = "train",
    eval: str | None = "validation",
    hub: str | None = "hotpotqa/hotpot_qa",
    hub_config: str | None = "distractor",
    limit: PositiveInt | None = None,
    train_limit: PositiveInt | None = None,
    sample: PositiveInt | None = None,
    validation: NonNegativeInt = 200,
    aliases: str | None = None,
    derivations: str | None = None,
    eval_share: Fraction = 0.0,
    columns: Columns | None = None,
    types: list[str] | None = None,
    index: Path | None = None,
) -> Splits:
    """`train` and `eval` are each a file or a Hub split, such as `train[:2250]`. `train` may be a list of them.

    `hf://OWNER/NAME:SPLIT` names another data set's split, and `hf://OWNER/NAME:FILE.json` one of its files.
    """
    trains = sources_of(train)
    if eval is None and not (trains and eval_share):
        raise ConfigError(f"data.{'train' if eval_share else 'eval'} must be set to a file of questions")

    def is_file(source: str) -> bool:
        return (
            hub is None or Path(source).is_file() or bool(beir.folder_of(Path(source))) or not _SPLIT.fullmatch(source)
        )

    def read(source: str) -> list[Example]:
        strict, (name, part) = len(sources) == 1, hub_address(source)
        if (name is None and is_file(source)) or (name is not None and not _SPLIT.fullmatch(part)):
            return read_questions(local_file(source), names, columns, strict=strict)
        rows = read_hub(name or str(hub), None if name else hub_config, part, sample=sample if source != eval else None)
        return parse(rows, source, names, columns, strict=strict)

    # Files first: a mistyped path should not wait for a download.
    sources = sorted({*trains, eval or trains[0]}, key=lambda s: (s.startswith(SCHEME) or not is_file(s), s))
    names = read_aliases(None if aliases is None else Path(aliases).expanduser())
    examples = {source: read(source) for source in sources}
    for source, found in examples.items():
        if index is not None and any(example.labels and example.labels.quoted for example in found):
            examples[source] = located(found, Index(index).passages, source)
    training = [examples[source] for source in trains]
    if derivations is not None:
        training = [with_derivations(found, Path(derivations).expanduser()) for found in training]
    scored = eval_share if eval is None else examples[eval]
    splits = split_several(training, scored, limit=limit, train_limit=train_limit, validation=validation)
    return of_types(splits, types) if types else splits


def sources_of(train: str | list[str] | None) -> list[str]:
    """The command line quotes a path, whatever it holds, so a list typed there arrives as the text `[a,b]`."""
    if isinstance(train, str) and train.startswith("[") and train.endswith("]") and not Path(train).exists():
        train = [item.strip("'\"") for item in re.findall(r"""'[^']*'|"[^"]*"|[^,\s](?:[^,]*[^,\s])?""", train[1:-1])]
    return [train] if isinstance(train, str) else list(dict.fromkeys(train or ()))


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
        answer = labels.answer if contains_phrase(quote.text, labels.answer) else ""
        gold.append(max(matches[quote], key=lambda match: (contains_phrase(match[1].text, answer), match[0]))[1])
    distinct = tuple(dict.fromkeys(gold))
    facts = tuple((passage.title, 0) for passage in distinct)
    return replace(example, labels=replace(labels, gold=distinct, supporting_facts=facts, quoted=False))
