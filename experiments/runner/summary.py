"""Shows a run's results: on standard output, and in a tracker."""

from pathlib import Path

from imrag.evaluation.results import read_results
from imrag.reporting.caveats import mark, of_evaluation, of_run
from imrag.reporting.monologue import narrate
from imrag.reporting.report import plain_console, show
from imrag.reporting.tables import Table, run_table, with_interval
from imrag.runtime import progress, trackers
from imrag.runtime.runs import Run
from imrag.runtime.terminal import printable

from .order import in_order

_TRACKED_MONOLOGUES = 50


def show_run(run: Run) -> None:
    console = plain_console()
    names = in_order(run.config(trust=True)["stages"])
    stages = {name: summary for name in names if (summary := run.finished(name))}
    labels = {"eval": "after_training"} if run.training_stages() else {}
    evaluations = [name for name in stages if (run.stage(name) / "metrics.json").exists()]
    results = {labels.get(name, name): read_results(run.stage(name)) for name in evaluations}
    minutes = [f"{printable(name)} {summary['minutes']:.1f}" for name, summary in stages.items()]
    console.print(f"\nMinutes: {', '.join(minutes) or 'no stage ran'}\n")
    for summary in stages.values():
        for table in summary.get("tables", ()):
            show(console, Table(**table))
    caveats = {name: list(of_evaluation(each)) for name, each in results.items()}
    idle = of_run(run)
    if results:
        marks = {name: mark([*found, *idle * (name == list(results)[-1])]) for name, found in caveats.items()}
        show(console, run_table(results, marks))
        last = list(results.values())[-1]
        if (check := last.metrics.get("check")) and check["auc"] is not None:
            console.print(f"The answer check's AUC: {with_interval(check['auc'], *check['auc_interval'])}\n")
        console.print(narrate(last.records[0]) + "\n")
        if last.metrics["setting"]["synthetic"]:
            console.print(
                "This data is synthetic: a generated, fictional encyclopedia. It is far easier than HotpotQA."
            )
    console.print(printable(f"Saved in {run.folder}"), soft_wrap=True)
    for name, found in caveats.items():
        for caveat in found:
            progress.warn(f"{name}{mark([caveat])}: {caveat.text}")
    for caveat in idle:
        progress.warn(f"training{mark([caveat])}: {caveat.text}")


def track_evaluation(folder: Path) -> None:
    results, run = read_results(folder), Run(folder.parents[1])
    trackers.log({name: value for name, value in results.metrics.items() if isinstance(value, int | float)})
    if caveats := [*of_run(run), *of_evaluation(results)]:
        trackers.log_note("caveats", ". ".join(caveat.text for caveat in caveats))
    rows = [
        {
            "question": record.monologue.question.text,
            "monologue": narrate(record),
            "answer": record.monologue.answer,
            "gold": record.gold and record.gold.answer,
            "f1": record.metrics.get("f1"),
        }
        for record in results.records[:_TRACKED_MONOLOGUES]
    ]
    trackers.log_texts("monologues", rows)
