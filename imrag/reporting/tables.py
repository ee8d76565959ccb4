"""Terminal tables. Names and passages go in as `Text`, so that brackets in them are never read as markup."""

from collections.abc import Sequence
from statistics import fmean

from rich import box
from rich.table import Table
from rich.text import Text

from imrag.evaluation.intervals import interval
from imrag.evaluation.metrics import per_question
from imrag.evaluation.results import Results

_PERCENTAGES = ("passage_em", "passage_all", "f1", "em", "sp_f1", "joint_f1")


def _table(title: str) -> Table:
    table = Table(title=Text(title), title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column("", overflow="fold")
    for name in (*_PERCENTAGES, "passages", "n"):
        table.add_column(name, justify="right")
    return table


def _cell(mean: float, bounds: Sequence[float], sign: str = "") -> Text:
    return Text(f"{100 * mean:{sign}.1f} [{100 * bounds[0]:.1f}, {100 * bounds[1]:.1f}]")


def scores_table(results: Sequence[Results]) -> Table:
    table = _table("Percentages, with 95% intervals")
    for result in results:
        m = result.metrics
        cells = [Text("-") if m[key] is None else _cell(m[key], m["intervals"][key]) for key in _PERCENTAGES]
        table.add_row(Text(result.name), *cells, f"{m['passages']:.2f}", str(m["n"]))
    return table


def differences_table(baseline: Results, others: Sequence[Results]) -> Table:
    """Paired by question, on the questions that both evaluations hold."""
    table = _table(f"Paired differences from {baseline.name}")
    base = {record["id"]: per_question(record) for record in baseline.records}
    for result in others:
        pairs = [(per_question(record), base[record["id"]]) for record in result.records if record["id"] in base]
        gaps = {
            key: [ours[key] - theirs[key] for ours, theirs in pairs if key in ours and key in theirs]
            for key in (*_PERCENTAGES, "passages")
        }
        cells = [_cell(fmean(gaps[k]), interval(gaps[k]), "+") if gaps[k] else Text("-") for k in _PERCENTAGES]
        table.add_row(Text(result.name), *cells, f"{fmean(gaps['passages']):+.2f}" if pairs else "-", str(len(pairs)))
    return table


def mismatches(baseline: Results, others: Sequence[Results]) -> list[str]:
    """Why figures in one table are not alike."""
    return [
        f"{result.name} and {baseline.name} differ in their {what}"
        for result in others
        for key, what in (("corpus_hash", "corpus"), ("question_ids", "questions"))
        if result.metrics["setting"][key] != baseline.metrics["setting"][key]
    ]
