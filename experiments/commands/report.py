"""`imrag report` compares evaluations in one table, with paired tests, and writes it out."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from imrag.reporting.report import report


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="imrag report", description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", metavar="DIR", help="the `out` of a run, evaluation or sweep")
    text = "write an .html page, or the table as .md, .csv or .tex; may be repeated"
    parser.add_argument("--out", type=Path, action="append", default=[], metavar="FILE", help=text)
    parser.add_argument("--baseline", metavar="NAME", help="a row's name, folder or override (default: the first row)")
    parser.add_argument("--metrics", metavar="A,B", help="which to show and test (default: passage_em,f1,em,sp_f1)")
    parsed = parser.parse_args(arguments)
    metrics = parsed.metrics and parsed.metrics.replace(",", " ").split()
    report(parsed.folders, outs=parsed.out, baseline=parsed.baseline, metrics=metrics)
