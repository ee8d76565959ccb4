"""`imrag score` prints the official figures for a file of predictions, as JSON."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from imrag.evaluation.score_files import score_files


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="imrag score", description=__doc__)
    parser.add_argument("predictions", type=Path, help='{"answer": {id: text}, "sp": {id: [[title, sentence]]}}')
    parser.add_argument("gold", type=Path, help="labelled questions, in any layout that `data.eval` takes")
    parser.add_argument("--aliases", type=Path, metavar="FILE", help="2WikiMultihopQA's id_aliases.json")
    parsed = parser.parse_args(arguments)
    print(json.dumps(score_files(parsed.predictions, parsed.gold, parsed.aliases), indent=1))
