"""Asks about synthetic signs and charts, of an index without pictures and of one with them."""

import argparse
import json
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path

import imrag
from imrag.assistant.answer import Answer
from imrag.data.profiles import contains_phrase
from imrag.experiments.commands import index
from imrag.runtime.files import write_jsonl

from .drawings import Asked, write_folder


def metrics(asked: Sequence[Asked], answers: Sequence[Answer]) -> dict[str, str]:
    """An answer is right if it is given and holds the true one, word for word."""
    shares: dict[str, list[bool]] = defaultdict(list)
    for row, answer in zip(asked, answers, strict=True):
        if row.answer is None:
            shares[f"{row.kind}, declined"].append(not answer.found)
        else:
            shares[f"{row.kind}, right"].append(answer.found and contains_phrase(answer.text or "", row.answer))
            shares[f"{row.kind}, file cited"].append(answer.found and row.file in [c.file for c in answer.citations])
    return {name: f"{sum(flags)} of {len(flags)}" for name, flags in sorted(shares.items())}


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks pictures", description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="as for `imrag ask`")
    parser.add_argument("--shops", type=int, choices=range(1, 201), default=30, metavar="N", help="default: 30")
    parser.add_argument("--seed", type=int, default=0, help="the defaults were chosen on seed 1")
    parser.add_argument("--encoder", default="true", metavar="MODEL", help="default: that of `imrag index`")
    parser.add_argument("--answers", type=Path, metavar="FILE", help="also write the answers here, as JSON Lines")
    parsed, rows = parser.parse_args(arguments), []
    of_text = [override for override in parsed.overrides if not override.lstrip("+").startswith("vision")]
    sides = {"text only": ("false", of_text), "pictures": (parsed.encoder, parsed.overrides)}
    with tempfile.TemporaryDirectory() as name:
        asked = write_folder(Path(name, "documents"), parsed.shops, parsed.seed)
        for side, (pictures, overrides) in sides.items():
            with redirect_stdout(sys.stderr):
                index.main([f"{name}/documents", f"out={name}/{side}", f"pictures={pictures}"])
            assistant = imrag.load(index=f"{name}/{side}", overrides=[f"cache={name}/{side} cache", *overrides])
            started = time.process_time()
            answers = [assistant.ask(row.question) for row in asked]
            seconds = {"CPU seconds a question": round((time.process_time() - started) / len(asked), 2)}
            print(json.dumps({"index": side, "set": "synthetic", **metrics(asked, answers), **seconds}), flush=True)
            rows += [{"index": side, "asked": asdict(a), **b.to_dict()} for a, b in zip(asked, answers, strict=True)]
    if parsed.answers:
        write_jsonl(parsed.answers, rows)
