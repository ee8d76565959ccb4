"""Decides which questions train, which choose checkpoints and which are reported, and gets their labels."""

import random
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, zip_longest
from typing import TypeVar

from imrag.errors import DataError
from imrag.runtime.files import digest
from imrag.types import Example, Labels

Item = TypeVar("Item")

_SORTED_BY_CHANCE = 30


@dataclass(frozen=True, kw_only=True)
class Splits:
    train: Sequence[Example]
    validation: Sequence[Example]
    eval: Sequence[Example]
    everything: Sequence[Example]
    """The corpus is built from this, which holds every file whole, whatever the limits are."""
    synthetic: bool = False


def split(
    train: Sequence[Example],
    eval: Sequence[Example],
    *,
    limit: int | None,
    train_limit: int | None,
    validation: int,
    synthetic: bool = False,
) -> Splits:
    """Hold out the last hard training questions, as dev is all hard, but never over a fifth of the file."""
    hard_last = sorted(range(len(train)), key=lambda index: train[index].level == "hard")
    held_out = set(hard_last[len(train) - min(validation, len(train) // 5) :])
    return Splits(
        train=[example for index, example in enumerate(train) if index not in held_out][:train_limit],
        validation=[train[index] for index in sorted(held_out)],
        eval=eval[:limit],
        everything=[*train, *eval],
        synthetic=synthetic,
    )


def split_several(
    files: Sequence[Sequence[Example]],
    eval: Sequence[Example] | float,
    *,
    limit: int | None,
    train_limit: int | None,
    validation: int,
) -> Splits:
    """Splits each training file by itself. They then take turns, so that a stage's first N questions draw on all.

    `eval` is the evaluation questions, or the share of each file to hold out as such.
    """
    files = list(map(_unsorted, _with_distinct_ids(files)))
    if not isinstance(eval, Sequence):
        halves = [hold_out(file, eval) for file in files]
        files, eval = [kept for kept, _ in halves], _interleaved(held for _, held in halves)
    turns = _interleaved([number] * (len(file) // 5) for number, file in enumerate(files))
    shares = Counter(turns[:validation])
    parts = [
        split(file, (), limit=None, train_limit=train_limit, validation=shares[number])
        for number, file in enumerate(files)
    ]
    return Splits(
        train=_interleaved(part.train for part in parts),
        validation=_interleaved(part.validation for part in parts),
        eval=eval if limit is None or limit >= len(eval) else _unsorted(eval)[:limit],
        everything=[*(example for part in parts for example in part.everything), *eval],
    )


def _unsorted(examples: Sequence[Example]) -> Sequence[Example]:
    """Shuffles a file that is sorted by type, as MuSiQue's are, so that either of its ends is a fair sample."""
    runs = [kind for kind, _ in groupby(example.type for example in examples)]
    if len(examples) < _SORTED_BY_CHANCE or not 1 < len(runs) <= 2 * len(set(runs)):
        return examples
    return random.Random(0).sample(examples, len(examples))


def _interleaved(groups: Iterable[Sequence[Item]]) -> list[Item]:
    return [item for turn in zip_longest(*groups) for item in turn if item is not None]


def _answer_kind(example: Example, labels: Labels) -> Hashable:
    """Within a type, "yes", "no" and other answers are three kinds, or a model learns to give the commoner word."""
    word = labels.answer.lower()
    return labels.benchmark, example.type, word in ("yes", "no") and word


def balanced(
    examples: Sequence[Example], kind_of: Callable[[Example, Labels], Hashable] = _answer_kind
) -> list[Example]:
    """Orders them so that the first N hold each kind of question in proportion to the square root of its count."""
    kinds: dict[Hashable, list[Example]] = {}
    for example, labels in zip(examples, labels_of(examples), strict=True):
        kinds.setdefault(kind_of(example, labels), []).append(example)
    placed = [((n + 0.5) / len(kind) ** 0.5, example) for kind in kinds.values() for n, example in enumerate(kind)]
    return [example for _, example in sorted(placed, key=lambda pair: pair[0])]


def of_types(splits: Splits, types: Sequence[str]) -> Splits:
    """Keeps the questions of these types. The corpus is still built from all of them."""
    known = {example.type for example in splits.everything if example.type}
    if unknown := [name for name in types if name not in known]:
        raise DataError(f"data.types: no question is of type '{unknown[0]}'; there are: {', '.join(sorted(known))}")
    train, validation, scored = (
        [example for example in part if example.type in types]
        for part in (splits.train, splits.validation, splits.eval)
    )
    if not scored:
        raise DataError(f"data.types: data.eval has no question of type {' or '.join(types)} within data.limit")
    return replace(splits, train=train, validation=validation, eval=scored)


def _with_distinct_ids(files: Sequence[Sequence[Example]]) -> list[list[Example]]:
    """Files without ids all count from 1. An id that several files use gains its file's number."""
    uses = Counter(example.question.id for file in files for example in file)
    return [
        [
            replace(e, question=replace(e.question, id=f"{number}:{e.question.id}")) if uses[e.question.id] > 1 else e
            for e in file
        ]
        for number, file in enumerate(files, 1)
    ]


def hold_out(examples: Sequence[Example], share: float) -> tuple[list[Example], list[Example]]:
    """Splits into training and evaluation examples. People sort their files by topic, so it shuffles by hash."""
    count = max(1, round(share * len(examples)))
    if count >= len(examples):
        raise DataError(f"data.train: {len(examples)} question(s) are too few to hold some out; set data.eval")
    shuffled = sorted(examples, key=lambda example: digest(example.question.text))
    return shuffled[count:], shuffled[:count]


def fingerprint(examples: Sequence[Example]) -> str:
    """Names the questions and their labels. The corpus has a hash of its own."""
    return digest([[e.question.id, e.question.text, e.type, e.labels and _identity(e.labels)] for e in examples])


def _identity(labels: Labels) -> list[object]:
    # Facts without numbers do not tell one passage of a document from another.
    keys = () if labels.numbered else labels.keys
    return [labels.answer, labels.supporting_facts, *labels.aliases, *keys, *labels.derivations]


def passage_em(evidence: Sequence[str], gold: Sequence[str]) -> bool:
    """Checks whether the first G passages of the evidence are the G gold ones, in any order."""
    return set(evidence[: len(gold)]) == set(gold)


def training_examples(data: Splits, *, with_gold_text: bool) -> Sequence[Example]:
    if not data.train:
        raise DataError("training needs questions: set data.train")
    labels_of(data.train, with_gold_text=with_gold_text)
    return data.train


def labels_of(examples: Sequence[Example], *, with_gold_text: bool = False) -> list[Labels]:
    """Returns every example's labels, or an error that names the first one which cannot be trained on."""
    labels = []
    for example in examples:
        found = example.labels
        if found is None or not (found.answer or found.numbered):
            raise DataError(f"data.train: question {example.question.id} has no labels or no answer to train on")
        if with_gold_text and (not found.gold or len(found.gold) < len(found.keys)):
            raise DataError(
                f"data.train: question {example.question.id} lacks the text of a gold passage, "
                "which the warm-up and the Progress Tracker need; train on a distractor file, "
                "or go on from a trained run with experiment=own_answers run=DIR"
            )
        labels.append(found)
    return labels
