"""Computes the figures of a report, whatever its format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, stdev

from imrag.errors import ConfigError
from imrag.evaluation.official import KEYS
from imrag.evaluation.perturbations import GIVEN_NAMES
from imrag.evaluation.records import REWARD, Gold
from imrag.evaluation.significance import Difference, difference, holm
from imrag.reporting.caveats import MARK, Caveat, mark
from imrag.reporting.systems import VERSUS, System
from imrag.runtime.terminal import printable
from imrag.types import Question

METRICS = ("passage_em", "passage_all", "passage_recall", *KEYS)
DEFAULT_METRICS = ("passage_em", "f1", "em", "sp_f1")
COSTS = ("rounds", "passages", "tokens")
SECONDS = "seconds"
"""Evaluations by earlier releases were not timed."""


@dataclass(frozen=True, kw_only=True)
class Score:
    mean: float
    low: float
    high: float
    std: float | None
    """It is over seeds, and None for a single seed."""


@dataclass(kw_only=True)
class Row:
    system: System
    scores: dict[str, Score]
    costs: dict[str, float]
    baseline: System | None = None
    paired: int = 0
    differences: dict[str, Difference] = field(default_factory=dict)
    adjusted: dict[str, float] = field(default_factory=dict)
    mismatches: list[str] = field(default_factory=list)

    @property
    def label(self) -> str:
        marks = " †" * bool(self.mismatches) + mark(self.system.caveats)
        return self.system.name + " (ceiling)" * self.system.first.results.ceiling + marks


@dataclass(frozen=True, kw_only=True)
class Comparison:
    metrics: list[str]
    rows: list[Row]
    notes: list[str]
    headings: Mapping[str, str] = field(default_factory=dict)
    """These replace the names of columns and curves."""
    own_baselines: bool = False
    """The rows come from a file of systems, and are paired as it says."""

    @property
    def costs(self) -> list[str]:
        return [name for name in (*COSTS, SECONDS) if any(name in row.costs for row in self.rows)]


def compare(
    systems: Sequence[System],
    *,
    baseline: str | None = None,
    metrics: Sequence[str] | None = None,
    notes: Sequence[str] = (),
    names: Mapping[str, str] | None = None,
) -> Comparison:
    """Each system is paired with the first baseline that shares a question with it. By default any can be one.

    A file of systems names each one's own.
    """
    listed = baseline is None and all(system.entry for system in systems)
    metrics = metrics or (("f1",) if listed and any(_scored(system, "f1") for system in systems) else DEFAULT_METRICS)
    figures = {name for system in systems for record in system.first.results.records for name in record.metrics}
    known = [*METRICS, *sorted(name for name in figures if name.startswith(REWARD))]
    if unknown := [name for name in metrics if name not in known]:
        raise ConfigError(f"unknown metric '{unknown[0]}'; choose from: {', '.join(known)}")
    names = {old: printable(new) for old, new in (names or {}).items()}
    old_names = {new: old for old, new in names.items()}
    candidates = systems if baseline is None else _find("--baseline", old_names.get(baseline, baseline), systems)
    curves = {name for system in systems for step in system.first.curves for name in step}
    headings = {old: new for old, new in names.items() if old in (*known, *COSTS, SECONDS, "seeds", "n", *curves)}
    _rename(systems, {old: new for old, new in names.items() if old not in headings})
    rows = [Row(system=system, scores=_scores(system, metrics), costs=_costs(system)) for system in systems]
    for row in rows:
        if listed:
            if named := _named_baseline(row.system, systems):
                _pair(row, named)
                row.mismatches = _mismatches(row.system, named)
            continue
        other = next((other for other in candidates if _shared(row.system, other)), candidates[0])
        if other is not row.system:
            _pair(row, other)
        row.mismatches = _mismatches(row.system, other) or _mismatches(row.system, candidates[0]) * (
            other is row.system
        )
    tests = [(row, name) for row in rows for name in row.differences]
    for (row, name), p in zip(tests, holm([row.differences[name].p for row, name in tests]), strict=True):
        row.adjusted[name] = p
    shown = [name for name in dict.fromkeys(metrics) if any(name in row.scores for row in rows)]
    notes = [*_warnings(rows), *map(printable, notes)]
    return Comparison(metrics=shown, rows=rows, notes=notes, headings=headings, own_baselines=listed)


def _named_baseline(system: System, systems: Sequence[System]) -> System | None:
    wanted = system.table, str(system.entry).partition(VERSUS)[2]
    return next((other for other in systems if (other.table, str(other.entry).partition(VERSUS)[0]) == wanted), None)


def _rename(systems: Sequence[System], names: Mapping[str, str]) -> None:
    for system, new in [(system, new) for old, new in names.items() for system in _find("--rename", old, systems)]:
        system.name = new
    for new in names.values():
        if sum(system.name == new for system in systems) > 1:
            raise ConfigError(f"--rename would call several rows '{new}'; name each row in full")


def _find(flag: str, name: str, systems: Sequence[System]) -> list[System]:
    """Match a row's name, one of its folders, or one of its overrides with or without the key."""
    exact = [s for s in systems if s.name == name or any(e.folder.resolve() == Path(name).resolve() for e in s.seeds)]
    loose = [
        system
        for system in systems
        if any(name in (value, f"{key}={value}") for key, value in (system.first.overrides or {}).items())
        or name == system.first.folder.name
    ]
    if not exact and not loose:
        raise ConfigError(f"{flag} {name} is none of: {', '.join(system.name for system in systems)}")
    return exact or loose


def _matrix(system: System, metric: str, questions: Sequence[Question]) -> list[list[float]]:
    return [[seed.records[question].metrics[metric] for question in questions] for seed in system.seeds]


def _scored(system: System, metric: str) -> list[Question]:
    seeds = [seed.records for seed in system.seeds]
    return [key for key in seeds[0] if all(key in seed and metric in seed[key].metrics for seed in seeds)]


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
            std = stdev(means) if len(means) > 1 else None
            scores[metric] = Score(mean=fmean(means), low=bounds[0], high=bounds[1], std=std)
    return scores


def _costs(system: System) -> dict[str, float]:
    records = [record for seed in system.seeds for record in seed.results.records]
    timed = [seed.seconds for seed in system.seeds if seed.seconds is not None]
    return {
        "rounds": fmean(record.metrics["searches"] for record in records),
        "passages": fmean(record.metrics["passages"] for record in records),
        "tokens": fmean(r.monologue.usage.prompt_tokens + r.monologue.usage.generated_tokens for r in records),
        **({SECONDS: fmean(timed)} if timed else {}),
    }


def _shared(one: System, other: System) -> set[Question]:
    return one.first.records.keys() & other.first.records.keys()


def _pair(row: Row, baseline: System) -> None:
    row.paired = len(_shared(row.system, baseline))
    row.baseline = baseline if row.paired else None
    for metric in row.scores:
        theirs = set(_scored(baseline, metric))
        if questions := [question for question in _scored(row.system, metric) if question in theirs]:
            row.differences[metric] = difference(*(_matrix(side, metric, questions) for side in (row.system, baseline)))


def _mismatches(system: System, other: System) -> list[str]:
    ours, theirs, shared = system.first, other.first, _shared(system, other)
    corpora = [side.results.metrics["setting"].get("corpus_hash") for side in (ours, theirs)]
    labels = ((ours.records[question].gold, theirs.records[question].gold) for question in shared)
    # The two sides of a test of fairness differ in a name, wherever it stands.
    renamed = {side.results.metrics["setting"].get("change") for side in (ours, theirs)} == GIVEN_NAMES.keys()
    reasons = {
        "corpus": None not in corpora and corpora[0] != corpora[1] and not renamed,
        f"questions ({len(shared)} are shared)": ours.records.keys() != theirs.records.keys(),
        "labels": any(one and another and _answers(one) != _answers(another) for one, another in labels)
        and not renamed,
    }
    return [f"{system.name} and {other.name} differ in their {what}" for what, holds in reasons.items() if holds]


def _answers(gold: Gold) -> object:
    return gold.answer, gold.aliases, gold.titles, gold.sp


def caveat_notes(rows: Sequence[Row]) -> list[str]:
    names: dict[Caveat, list[str]] = {}
    for row in rows:
        for caveat in row.system.caveats:
            names.setdefault(caveat, []).append(row.system.name)
    return [printable(f"{MARK} " * c.grave + f"{', '.join(those)}: {c.text}") for c, those in names.items()]


def _warnings(rows: Sequence[Row]) -> list[str]:
    notes = [f"† Not alike: {reason}" for row in rows for reason in row.mismatches] + caveat_notes(rows)
    ceilings = [row.system.name for row in rows if row.system.first.results.ceiling]
    if len(ceilings) > 1:
        notes.append("Each ceiling is given passages that were chosen by the labels, and is not a result")
    elif ceilings:
        notes.append(f"{ceilings[0]} is given the gold passages: a ceiling, not a result")
    if outside := [row.system.name for row in rows if row.system.first.results.metrics["setting"].get("outside")]:
        notes.append(f"{', '.join(outside)}: scored from another system's file, so its corpus and tokens are unknown")
    first_with: dict[str, Row] = {}
    for row in rows:
        if (key := row.system.first.key) and first_with.setdefault(key, row) is not row:
            notes.append(f"{row.system.name} has the very settings of {first_with[key].system.name}")
    if any(row.system.first.results.metrics["setting"].get("synthetic") for row in rows):
        notes.append("The data is synthetic: a generated, fictional encyclopedia")
    return notes
