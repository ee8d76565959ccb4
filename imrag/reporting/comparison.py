"""The figures of a report, whatever form it is then given."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, stdev

from imrag.errors import ConfigError
from imrag.evaluation.official import KEYS
from imrag.evaluation.significance import Difference, difference, holm
from imrag.reporting.systems import QuestionKey, System, printable

METRICS = ("passage_em", "passage_all", "passage_recall", *KEYS)
DEFAULT_METRICS = ("passage_em", "f1", "em", "sp_f1")
COSTS = ("rounds", "passages", "tokens")


@dataclass(frozen=True, kw_only=True)
class Score:
    mean: float
    low: float
    high: float
    spread: float | None
    """The standard deviation over seeds, where there are several."""


@dataclass(kw_only=True)
class Row:
    system: System
    scores: dict[str, Score]
    costs: dict[str, float]
    baseline: System | None = None
    paired: int = 0
    differences: dict[str, Difference] = field(default_factory=dict)
    adjusted: dict[str, float] = field(default_factory=dict)
    unlike: list[str] = field(default_factory=list)
    """Why its figures are not like those that it stands beside."""

    @property
    def ceiling(self) -> bool:
        return bool(self.system.first.results.metrics["setting"].get("ceiling"))

    @property
    def label(self) -> str:
        return self.system.name + " (ceiling)" * self.ceiling + " †" * bool(self.unlike)


@dataclass(frozen=True, kw_only=True)
class Comparison:
    metrics: list[str]
    rows: list[Row]
    notes: list[str]


def compare(
    systems: Sequence[System],
    *,
    baseline: str | None = None,
    metrics: Sequence[str] = DEFAULT_METRICS,
    notes: Sequence[str] = (),
) -> Comparison:
    """Each system is paired with the first baseline that shares a question with it. By default any can be one."""
    if unknown := [name for name in metrics if name not in METRICS]:
        raise ConfigError(f"unknown metric '{unknown[0]}'; choose from: {', '.join(METRICS)}")
    candidates = systems if baseline is None else _called(baseline, systems)
    rows = [Row(system=system, scores=_scores(system, metrics), costs=_costs(system)) for system in systems]
    for row in rows:
        other = next((other for other in candidates if _shared(row.system, other)), candidates[0])
        if other is not row.system:
            _pair(row, other)
        row.unlike = _unlike(row.system, other) or _unlike(row.system, candidates[0]) * (other is row.system)
    tests = [(row, name) for row in rows for name in row.differences]
    for (row, name), p in zip(tests, holm([row.differences[name].p for row, name in tests]), strict=True):
        row.adjusted[name] = p
    shown = [name for name in dict.fromkeys(metrics) if any(name in row.scores for row in rows)]
    return Comparison(metrics=shown, rows=rows, notes=[*_cautions(rows), *map(printable, notes)])


def _called(name: str, systems: Sequence[System]) -> list[System]:
    """By a row's name, one of its folders, or one of its overrides with or without the key."""
    exact = [s for s in systems if s.name == name or any(e.folder.resolve() == Path(name).resolve() for e in s.seeds)]
    loose = [
        system
        for system in systems
        if any(name in (value, f"{key}={value}") for key, value in (system.first.overrides or {}).items())
        or name == system.first.folder.name
    ]
    if not exact and not loose:
        raise ConfigError(f"--baseline {name} is none of: {', '.join(system.name for system in systems)}")
    return exact or loose


def _matrix(system: System, metric: str, questions: Sequence[QuestionKey]) -> list[list[float]]:
    return [[seed.figures[question][metric] for question in questions] for seed in system.seeds]


def _scored(system: System, metric: str) -> list[QuestionKey]:
    return [key for key in system.first.figures if all(metric in seed.figures.get(key, ()) for seed in system.seeds)]


def _scores(system: System, metrics: Sequence[str]) -> dict[str, Score]:
    scores = {}
    for metric in metrics:
        if questions := _scored(system, metric):
            matrix = _matrix(system, metric, questions)
            means = [fmean(seed) for seed in matrix]
            # One run's interval is the one in its metrics.json.
            bounds = system.first.results.metrics["intervals"].get(metric) if len(means) == 1 else None
            if bounds is None:
                from_zero = difference(matrix, [0.0] * len(questions))
                bounds = from_zero.low, from_zero.high
            spread = stdev(means) if len(means) > 1 else None
            scores[metric] = Score(mean=fmean(means), low=bounds[0], high=bounds[1], spread=spread)
    return scores


def _costs(system: System) -> dict[str, float]:
    records = [record for seed in system.seeds for record in seed.results.records]
    return {
        "rounds": fmean(len(record["rounds"]) + len(record.get("abandoned", ())) for record in records),
        "passages": fmean(len(record["evidence"]) for record in records),
        "tokens": fmean(record["tokens"]["prompt_tokens"] + record["tokens"]["generated_tokens"] for record in records),
    }


def _shared(one: System, other: System) -> set[QuestionKey]:
    return one.first.figures.keys() & other.first.figures.keys()


def _pair(row: Row, baseline: System) -> None:
    row.paired = len(_shared(row.system, baseline))
    row.baseline = baseline if row.paired else None
    for metric in row.scores:
        theirs = set(_scored(baseline, metric))
        if questions := [question for question in _scored(row.system, metric) if question in theirs]:
            row.differences[metric] = difference(*(_matrix(side, metric, questions) for side in (row.system, baseline)))


def _unlike(system: System, other: System) -> list[str]:
    def corpus(side: System) -> object:
        return side.first.results.metrics["setting"].get("corpus_hash")

    def labels(side: System) -> dict[QuestionKey, object]:
        return {(r["id"], r["question"]): r["gold"] for r in side.first.results.records if "gold" in r}

    ours, theirs, shared = labels(system), labels(other), len(_shared(system, other))
    reasons = {
        "corpus": corpus(system) != corpus(other),
        f"questions ({shared} are shared)": system.first.figures.keys() != other.first.figures.keys(),
        "labels": any(ours[key] != theirs[key] for key in ours.keys() & theirs.keys()),
    }
    return [f"{system.name} and {other.name} differ in their {what}" for what, holds in reasons.items() if holds]


def _cautions(rows: Sequence[Row]) -> list[str]:
    notes = [f"† Not alike: {reason}" for row in rows for reason in row.unlike]
    notes += [f"{row.system.name} is given the gold passages: a ceiling, not a result" for row in rows if row.ceiling]
    first_with: dict[str, Row] = {}
    for row in rows:
        if (key := row.system.first.key) and first_with.setdefault(key, row) is not row:
            notes.append(f"{row.system.name} has the very settings of {first_with[key].system.name}")
    if any(row.system.first.results.metrics["setting"].get("synthetic") for row in rows):
        notes.append("The data is synthetic: a generated, fictional encyclopedia")
    return notes
