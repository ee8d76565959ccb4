"""Finds the signs that figures do not measure the experiment that they are named for."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from pydantic import StrictFloat, TypeAdapter

from imrag.evaluation.results import Results, read_lines
from imrag.runtime.files import read_record, write_json
from imrag.runtime.runs import Run
from imrag.types import Monologue, StopReason

MARK = "‡"
_GRAVE_SHARE = 0.2
_INHERITED = "caveats.json"


class Caveat(NamedTuple):
    text: str
    grave: bool = True
    """A grave one marks the figures' row."""


def mark(caveats: Iterable[Caveat]) -> str:
    return f" {MARK}" if any(caveat.grave for caveat in caveats) else ""


def of_evaluation(results: Results) -> Iterator[Caveat]:
    monologues = [record.monologue for record in results.records]
    invalid, actions = results.metrics.get("invalid_actions", 0), sum(map(_actions, monologues))
    if invalid > _GRAVE_SHARE * actions:
        yield Caveat(f"{invalid} of {actions} actions were invalid, so the figures say little about the Questioner")
    if seen := results.metrics.get("seen_in_training"):
        yield Caveat(f"{seen} of the {len(monologues)} evaluation questions are also training questions")
    cut = [monologue.question.id for monologue in monologues if monologue.usage.trimmed_prompts]
    loss = "cut to fit max_prompt_tokens or max_prompt_characters, so evidence went unread"
    if len(cut) > _GRAVE_SHARE * len(monologues):
        yield Caveat(f"for {len(cut)} of {len(monologues)} questions, the first '{cut[0]}', a prompt was {loss}")
    elif cut:
        yield Caveat(f"some prompts were {loss}; see trimmed_prompts in monologues.jsonl", grave=False)


def _actions(monologue: Monologue) -> int:
    """The first query is usually the question itself, and a served model's queries leave no transition."""
    queries = sum(bool(n) or round_.generated or not round_.valid for n, round_ in enumerate(monologue.rounds))
    return queries + (monologue.stop in (StopReason.ANSWERED, StopReason.INVALID_ACTION))


def of_run(run: Run) -> list[Caveat]:
    """An evaluation of a saved run has that run's."""
    path = run.folder / _INHERITED
    inherited = read_record(path, training=list)["training"] if path.exists() else []
    own = [text for name in (run.training_stages() if run.exists else ()) if (text := _idleness(run.stage(name)))]
    return [Caveat(str(text)) for text in (*inherited, *own)]


def inherit(run: Run, stages: Iterable[Path]) -> None:
    """Notes in an evaluation's folder which of the stages behind its weights learned nothing."""
    if texts := list(filter(None, map(_idleness, stages))):
        write_json(run.folder / _INHERITED, {"training": texts})


def read_curves(stage: Path) -> list[dict[str, float]]:
    log = stage / "log.jsonl"
    return read_lines(log, TypeAdapter(dict[str, StrictFloat]).validate_python) if log.exists() else []


def _idleness(stage: Path) -> str | None:
    """Says why a stage of reinforcement learning ended with the weights that it began with, if it did."""
    summary = read_record(stage / "stage.json") if (stage / "stage.json").exists() else {}
    if "best_step" not in summary:
        return None
    best, steps = summary["best_step"], [row for row in read_curves(stage) if "return" in row]
    updates = [row["step"] for row in steps if row.get("grad_norm", 0) > 0 and row.get("flat_groups", 0) < 1]
    if steps and all(row.get("flat_groups") == 1 for row in steps):
        cause = "made no update, as every group of samples was flat (its rewards were equal)"
    elif steps and not updates:
        cause = "made no update"
    elif best is not None and best < min(updates, default=1):
        cause = "never improved on validation, and kept the weights that it began with"
    else:
        return None
    return f"the {stage.name} stage {cause}: nothing was learned, and comparing with a run without it shows nothing"
