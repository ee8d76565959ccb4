"""Questions from files or the Hub: HotpotQA's, and those of the data sets that followed it."""

import re
from collections.abc import Iterable
from pathlib import Path

from pydantic import NonNegativeInt, PositiveInt

from imrag import progress
from imrag.data.aliases import read_aliases
from imrag.data.layouts import Aliases, is_unanswerable, to_example
from imrag.data.records import Located, read_file, read_hub
from imrag.data.splits import Splits, split
from imrag.errors import ConfigError, DataError
from imrag.types import Example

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
) -> Splits:
    """`train` and `eval` are each a file or a Hub split, such as `train[:2250]`."""
    if eval is None:
        raise ConfigError("data.eval must be set to a file of questions")

    def is_file(source: str) -> bool:
        return hub is None or Path(source).is_file() or not _SPLIT.fullmatch(source)

    # Files first: a mistyped path should not wait for a download.
    sources = sorted({eval} if train is None else {train, eval}, key=lambda source: (not is_file(source), source))
    names = read_aliases(None if aliases is None else Path(aliases).expanduser())
    examples = {
        source: read(Path(source).expanduser(), names)
        if is_file(source)
        else parse(read_hub(str(hub), hub_config, source), source, names)
        for source in sources
    }
    return split(
        [] if train is None else examples[train],
        examples[eval],
        limit=limit,
        train_limit=train_limit,
        validation=validation,
    )


def read(path: Path, aliases: Aliases | None = None) -> list[Example]:
    return parse(read_file(path), str(path), aliases or {})


def parse(rows: Iterable[Located], source: str, aliases: Aliases) -> list[Example]:
    examples: list[Example] = []
    places: dict[str, str] = {}
    unanswerable = 0
    for place, row in rows:
        try:
            if is_unanswerable(row):
                unanswerable += 1
                continue
            example = to_example(row, aliases)
        except ValueError as error:
            raise DataError(f"{place}: {error}") from error
        if example.question.id in places:
            raise DataError(f"{place}: id '{example.question.id}' is also at {places[example.question.id]}")
        places[example.question.id] = place
        examples.append(example)
    if unanswerable:
        progress.warn(f"{source}: left out {unanswerable} unanswerable question(s), as MuSiQue's answer scores do")
    if not examples:
        raise DataError(f"{source}: holds no questions")
    if odd := [example.question.id for example in examples if _names_missing_sentence(example)]:
        progress.warn(
            f"{source}: {len(odd)} question(s), the first {odd[0]}, name a supporting sentence "
            "that the paragraph lacks; the labels are kept for scoring"
        )
    return examples


def _names_missing_sentence(example: Example) -> bool:
    if example.labels is None or example.cites_paragraphs:
        return False
    lengths = {passage.title: len(passage.sentences) for passage in example.labels.gold}
    return any(title in lengths and not 0 <= n < lengths[title] for title, n in example.labels.supporting_facts)
