"""`imrag score` prints the official figures for a file of predictions, as JSON."""

import argparse
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from imrag.data.columns import Columns
from imrag.errors import ConfigError
from imrag.evaluation.score_files import score_files
from imrag.formats.text import decoding


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="imrag score", description=__doc__)
    parser.add_argument("predictions", type=Path, help="in a benchmark's layout, FlashRAG's or Search-R1's")
    parser.add_argument("gold", type=Path, help="labelled questions, in any layout that `data.eval` takes")
    parser.add_argument("--aliases", type=Path, metavar="FILE", help="2WikiMultihopQA's id_aliases.json")
    parser.add_argument("columns", nargs="*", metavar="data.columns.KEY=NAME", help="or encoding=NAME, as for eval")
    parsed = parser.parse_intermixed_args(arguments)
    labels = [override for override in parsed.columns if override.startswith("encoding=")]
    columns = _columns([override for override in parsed.columns if override not in labels])
    with decoding(labels[-1].removeprefix("encoding=") if labels else None):
        print(json.dumps(score_files(parsed.predictions, parsed.gold, parsed.aliases, columns), indent=1))


def _columns(overrides: Sequence[str]) -> Columns:
    columns = {}
    for override in overrides:
        if not (match := re.fullmatch(r"\+?data\.columns\.(id|question|answer|gold)=(.+)", override)):
            raise ConfigError(f"cannot read '{override}'; write data.columns.KEY=NAME for id, question, answer or gold")
        columns[match[1]] = match[2]
    return cast(Columns, columns)
