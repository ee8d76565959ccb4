"""Questions from files or the Hub: HotpotQA's, those of the data sets that followed it, and a user's own."""

import re
from collections.abc import Iterable
from pathlib import Path

from pydantic import NonNegativeInt, PositiveInt

from imrag import progress
from imrag.data import beir
from imrag.data.aliases import read_aliases
from imrag.data.layouts import Aliases, is_unanswerable, question_row, to_example
from imrag.data.quotes import located
from imrag.data.records import Located, is_missing, read_file, read_hub
from imrag.data.splits import Splits, hold_out, split
from imrag.errors import ConfigError, DataError
from imrag.index.folder import Index
from imrag.ranges import Fraction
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
        source: read(Path(source).expanduser(), names)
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


def read(path: Path, aliases: Aliases | None = None) -> list[Example]:
    folder = beir.folder_of(path)
    return parse(read_file(path) if folder is None else beir.read(path, folder), str(path), aliases or {})


def parse(rows: Iterable[Located], source: str, aliases: Aliases) -> list[Example]:
    examples: list[Example] = []
    places: dict[str, str] = {}
    unanswerable, numbered = 0, False
    for place, given in rows:
        try:
            row = question_row(given)
            if is_unanswerable(row):
                unanswerable += 1
                continue
            # A file without ids gets its rows' numbers. In one with ids, a missing id is a mistake.
            numbered = is_missing(row.get("id")) and (numbered or not examples)
            example = to_example(row | {"id": len(examples) + 1} if numbered else row, aliases)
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
    if 0 < len(bare := [example for example in examples if example.labels is None]) < len(examples):
        progress.warn(f"{places[bare[0].question.id]}: no answer; {len(bare)} such question(s) will not be scored")
    if odd := [example.question.id for example in examples if _names_missing_sentence(example)]:
        progress.warn(
            f"{source}: {len(odd)} question(s), the first {odd[0]}, name a supporting sentence "
            "that the paragraph lacks; the labels are kept for scoring"
        )
    return examples


def _names_missing_sentence(example: Example) -> bool:
    if example.labels is None or example.cites_paragraphs or not example.labels.numbered:
        return False
    lengths = {passage.title: len(passage.sentences) for passage in example.labels.gold}
    return any(title in lengths and not 0 <= n < lengths[title] for title, n in example.labels.supporting_facts)
