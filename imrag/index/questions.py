"""A run's questions. They load above the index, which holds the gold passages that a user's own file quotes."""

import re
from pathlib import Path

from pydantic import NonNegativeInt, PositiveInt

from imrag.data import beir
from imrag.data.aliases import read_aliases
from imrag.data.questions import parse, read_questions
from imrag.data.records import read_hub
from imrag.data.splits import Splits, hold_out, split
from imrag.errors import ConfigError
from imrag.index.folder import Index
from imrag.index.quotes import located
from imrag.runtime.ranges import Fraction

_SPLIT = re.compile(r"\w+(\[[-\d%:]*\])?(\+\w+(\[[-\d%:]*\])?)*")


def load(
    *,
    train: str | None,
    eval: str | None,
    hub: str | None = "hotpotqa/hotpot_qa",
    hub_config: str | None = "distractor",
    limit: PositiveInt | None = None,
    train_limit: PositiveInt | None = None,
    validation: NonNegativeInt = 200,
    aliases: str | None = None,
    eval_share: Fraction = 0.0,
    index: Path | None = None,
) -> Splits:
    """`train` and `eval` are each a file or a Hub split, such as `train[:2250]`."""
    if eval is None and not (train and eval_share):
        raise ConfigError(f"data.{'train' if eval_share else 'eval'} must be set to a file of questions")

    def is_file(source: str) -> bool:
        return (
            hub is None or Path(source).is_file() or bool(beir.folder_of(Path(source))) or not _SPLIT.fullmatch(source)
        )

    # Files first: a mistyped path should not wait for a download.
    sources = sorted({source for source in (train, eval) if source is not None}, key=lambda s: (not is_file(s), s))
    names = read_aliases(None if aliases is None else Path(aliases).expanduser())
    examples = {
        source: read_questions(Path(source).expanduser(), names)
        if is_file(source)
        else parse(read_hub(str(hub), hub_config, source), source, names)
        for source in sources
    }
    for source, found in examples.items():
        if index is not None and any(example.labels and example.labels.quoted for example in found):
            examples[source] = located(found, Index(index).passages, source)
    training = [] if train is None else examples[train]
    halves = hold_out(training, eval_share) if eval is None else (training, examples[eval])
    return split(*halves, limit=limit, train_limit=train_limit, validation=validation)
