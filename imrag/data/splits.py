"""Decides which questions train, which choose checkpoints and which are reported, and gets their labels."""

from collections.abc import Sequence
from dataclasses import dataclass

from imrag.errors import DataError
from imrag.runtime.files import digest
from imrag.types import Example, Labels


@dataclass(frozen=True, kw_only=True)
class Splits:
    train: Sequence[Example]
    validation: Sequence[Example]
    eval: Sequence[Example]
    everything: Sequence[Example]
    """The corpus is built from this, which holds both files whole, whatever the limits are."""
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
    return [labels.answer, labels.supporting_facts, *labels.aliases, *(() if labels.numbered else labels.keys)]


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
