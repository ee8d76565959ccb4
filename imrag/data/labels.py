"""Gets the labels that training needs, and compares evidence with them."""

from collections.abc import Sequence

from imrag.data.splits import Splits
from imrag.errors import DataError
from imrag.types import Example, Labels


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
