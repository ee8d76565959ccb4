"""`imrag report` compares evaluations in one table, with paired tests, and writes it out."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from imrag.reporting.report import report


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="imrag report", description=__doc__)
    parser.add_argument(
        "folders",
        type=Path,
        nargs="+",
        metavar="DIR",
        help="the `out` of a run, evaluation or sweep, or another system's predictions",
    )
    parser.add_argument("--gold", type=Path, metavar="FILE", help="labels for those (default: the evaluations' own)")
    parser.add_argument("--trust-run", action="store_true", help="build a reward of your own to score the other rows")
    text = "write an .html page, the table as .md, .csv or .tex, or the curves as .pdf or .svg; may be repeated"
    parser.add_argument("--out", type=Path, action="append", default=[], metavar="FILE", help=text)
    parser.add_argument("--baseline", metavar="NAME", help="a row's name, folder or override (default: the first row)")
    text = "which to show and test, reward/NAME among them (default: passage_em,f1,em,sp_f1)"
    parser.add_argument("--metrics", type=_names, metavar="A,B", help=text)
    parser.add_argument("--curves", type=_names, metavar="A,B", help="for .pdf and .svg (default: return,passage_em)")
    text = "give a row, a column or a curve another name; may be repeated"
    parser.add_argument("--rename", nargs=2, action="append", default=[], metavar=("OLD", "NEW"), help=text)
    parser.add_argument("--caption", metavar="TEXT", help="opens the LaTeX table's caption")
    parser.add_argument("--label", metavar="KEY", help="the LaTeX table's label")
    parsed = parser.parse_args(arguments)
    report(
        parsed.folders,
        outs=parsed.out,
        baseline=parsed.baseline,
        metrics=parsed.metrics,
        names=dict(parsed.rename),
        caption=parsed.caption,
        label=parsed.label,
        curve_names=parsed.curves,
        gold=parsed.gold,
        trust=parsed.trust_run,
    )


def _names(text: str) -> list[str]:
    return text.replace(",", " ").split()
