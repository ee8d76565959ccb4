"""Turns folders into the rows of a report: it opens sweeps, joins the seeds of one system, and names each."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from imrag.data.questions import read_questions
from imrag.errors import RunError
from imrag.evaluation.records import REWARD, Record
from imrag.evaluation.results import Results, read_results
from imrag.reporting.caveats import Caveat, of_evaluation, of_run, read_curves
from imrag.reporting.outside import examples_of, read_outside
from imrag.runtime.files import read_record
from imrag.runtime.runs import INCIDENTAL_KEYS, Run, cure_for
from imrag.runtime.terminal import printable
from imrag.types import Question

SWEEP_PAGE = "sweep.html"
SYSTEM = "+system"
"""In a sweep over a file of systems, this override holds a job's name there."""
VERSUS = " vs "


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    folder: Path
    results: Results
    key: str | None
    family: str | None
    """These two are the evaluation stage's hashes, with and without the seeds."""
    overrides: dict[str, str] | None
    """Only a job of a sweep has overrides."""
    curves: list[dict[str, float]]
    seconds: float | None = None
    caveats: Sequence[Caveat] = ()

    def __post_init__(self) -> None:
        # A monologue without rounds does not name the terms that paid it nothing.
        paid = {name for record in self.results.records for name in record.metrics if name.startswith(REWARD)}
        for record in self.results.records:
            for name in paid if record.gold else ():
                record.metrics.setdefault(name, 0.0)

    @cached_property
    def records(self) -> dict[Question, Record]:
        """The key includes the question's text, since FlashRAG numbers every data set's questions alike."""
        records = self.results.records
        texts = self.results.metrics["setting"].get("originals") or [r.monologue.question.text for r in records]
        return {replace(r.monologue.question, text=text): r for r, text in zip(records, texts, strict=False)}


@dataclass(kw_only=True)
class System:
    """A system has an evaluation for each seed, all of the same questions and corpus."""

    name: str
    seeds: list[Evaluation]
    table: str = ""
    """Under a file of systems, this holds the other overrides that set it apart, such as its data file."""

    @property
    def first(self) -> Evaluation:
        return self.seeds[0]

    @property
    def caveats(self) -> list[Caveat]:
        """One that not all seeds share names its folder."""
        everywhere = set(self.first.caveats).intersection(*(seed.caveats for seed in self.seeds))
        found = (
            caveat if caveat in everywhere else caveat._replace(text=f"in {seed.folder.name}, {caveat.text}")
            for seed in self.seeds
            for caveat in seed.caveats
        )
        return list(dict.fromkeys(found))

    @property
    def entry(self) -> str | None:
        """Returns its name in a file of systems, if it comes from one."""
        return (self.first.overrides or {}).get(SYSTEM)


def read_systems(paths: Sequence[Path], gold: Path | None = None) -> tuple[list[System], list[str]]:
    """Returns the systems, and notes on what was left out. A file is another system's, and is scored here."""
    # A shell's `sweep/*` brings the sweep's own files along.
    paths = [path for path in paths if path.name not in (SWEEP_PAGE, "multirun.yaml")]
    files = [path for path in dict.fromkeys(paths) if path.is_file()]
    folders, notes = _folders([path for path in paths if path not in files]) if len(files) < len(paths) else ([], [])
    evaluations = list(map(_read, folders))
    if files:
        examples = (
            read_questions(gold, {}, None, needs_labels=True) if gold else examples_of(e.results for e in evaluations)
        )
        for file in files:
            outside = Evaluation(
                folder=file, results=read_outside(file, examples), key=None, family=None, overrides=None, curves=[]
            )
            evaluations.insert(paths.index(file), outside)
    groups: list[list[Evaluation]] = []
    for evaluation in evaluations:
        related = [group for group in groups if evaluation.family and group[0].family == evaluation.family]
        if any(_is_duplicate(evaluation, other) for group in related for other in group):
            continue
        match = next((group for group in related if all(other.key != evaluation.key for other in group)), None)
        if match is None:
            groups.append([evaluation])
        else:
            match.append(evaluation)
    return _named(groups), notes


def _is_seed(key: str) -> bool:
    return key.rpartition(".")[2] == "seed"


def _is_duplicate(one: Evaluation, other: Evaluation) -> bool:
    """A job whose seed changed nothing, such as PPO's without PPO, is no further seed."""
    if one.key != other.key or one.overrides is None or other.overrides is None:
        return False
    return all(_is_seed(key) for key, _ in set(one.overrides.items()) ^ set(other.overrides.items()))


def _folders(paths: Sequence[Path]) -> tuple[list[Path], list[str]]:
    found: dict[Path, Path] = {}
    notes = []
    for path in paths:
        if not path.is_dir():
            raise RunError(
                f"{path} does not exist; give the `out` of a run, an evaluation or a sweep, or a file of predictions"
            )
        for folder in [path] if _is_run(path) else _runs_in(path):
            if (folder / "metrics.json").exists():
                found.setdefault(folder.resolve(), folder)
            else:
                notes.append(f"Left out: {folder} has no finished evaluation")
    if not found:
        raise RunError(f"no finished evaluation in {', '.join(map(str, paths))}: metrics.json is missing")
    return list(found.values()), notes


def _is_run(folder: Path) -> bool:
    return Run(folder).exists or (folder / "metrics.json").exists()


def _runs_in(parent: Path) -> list[Path]:
    """They come in the order in which their sweep ran them."""

    def order(folder: Path) -> tuple[float, Path]:
        job = Run(folder).job() if Run(folder).exists else None
        return float("inf") if job is None else job.number, folder

    return sorted(filter(_is_run, filter(Path.is_dir, parent.iterdir())), key=order) or [parent]


def ppo_stage_of(run: Run) -> Path:
    """An evaluation of a saved run has that run's, if it used PPO's weights and the run is still there."""
    record = run.folder / "trained_by.json"
    return run.folder / str(read_record(record, ppo=str)["ppo"]) if record.is_file() else run.stage("ppo")


def _read(folder: Path) -> Evaluation:
    run = Run(folder)
    job = run.job() if run.exists else None
    manifest, results = (run.stage("eval") if run.exists else folder) / "stage.json", read_results(folder)
    stage = read_record(manifest, cure_for(manifest)) if manifest.exists() else {}
    pairs = [override.partition("=")[::2] for override in job.overrides] if job else []
    return Evaluation(
        folder=folder,
        results=results,
        key=stage.get("key"),
        family=stage.get("family"),
        overrides={key: value.strip("'") for key, value in pairs if key not in INCIDENTAL_KEYS} if job else None,
        curves=read_curves(ppo_stage_of(run)),
        caveats=[*of_run(run), *of_evaluation(results)],
        seconds=seconds if isinstance(seconds := stage.get("seconds_per_question"), float) else None,
    )


def _named(groups: Sequence[list[Evaluation]]) -> list[System]:
    """A sweep's job is called by the overrides that set it apart, and anything else by its folder."""
    settings = [
        {k: v for k, v in (group[0].overrides or {}).items() if all((e.overrides or {}).get(k) == v for e in group)}
        for group in groups
    ]
    swept = [own for own, group in zip(settings, groups, strict=True) if group[0].overrides is not None]
    varied = {key for own in swept for key in own if any(other.get(key) != own[key] for other in swept)}
    tables = [
        " ".join(
            f"{key}={_short_value(key, value, swept)}"
            for key, value in own.items()
            if key in varied and not _is_seed(key) and key != SYSTEM
        )
        for own in settings
    ]
    names = [": ".join(filter(None, (table, own.get(SYSTEM)))) for table, own in zip(tables, settings, strict=True)]
    for fallback in (_sweep_name, _common_prefix, lambda group: str(group[0].folder)):
        names = [n if n and names.count(n) == 1 else fallback(group) for n, group in zip(names, groups, strict=True)]
    return [
        System(name=printable(name), seeds=group, table=printable(table))
        for name, group, table in zip(names, groups, tables, strict=True)
    ]


def _short_value(key: str, value: str, settings: Sequence[dict[str, str]]) -> str:
    """Drop the folders that a path shares with all its alternatives."""
    shared = os.path.commonprefix([own[key] for own in settings if key in own])
    return value[shared.rfind("/") + 1 :] or value


def _sweep_name(group: Sequence[Evaluation]) -> str:
    """A sweep over seeds alone is one system, and goes by the sweep's name."""
    return "" if group[0].overrides is None else str(group[0].folder.parent)


def _common_prefix(group: Sequence[Evaluation]) -> str:
    return os.path.commonprefix([str(evaluation.folder) for evaluation in group]) + "*" * (len(group) > 1)
