"""Asks `imrag serve` model-labelled questions about technical docs, office files with tables, and long PDFs."""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import httpx2

from benchmarks.document_sets import COLLECTIONS, DATA
from imrag.data.profiles import contains_phrase
from imrag.errors import RunError
from imrag.evaluation.metrics import RIGHT_F1
from imrag.evaluation.official import answer_scores
from imrag.loading.saved_runs import default_cache
from imrag.runtime.files import write_jsonl

from .turns import fresh_cache

_IMRAG = (sys.executable, "-m", "imrag")

Row = dict[str, str]


def questions(part: str) -> list[Row]:
    return list(csv.DictReader((DATA / f"{part}.csv").read_text(encoding="utf-8").splitlines()))


def write_index(collection: str, part: str, folder: Path) -> Path:
    documents, index = folder / collection, folder / f"{collection}-index"
    documents.mkdir(parents=True, exist_ok=True)
    COLLECTIONS[collection](part, documents)
    if subprocess.run([*_IMRAG, "index", documents, f"out={index}"], stdout=sys.stderr).returncode:
        raise RunError("the documents could not be indexed")
    return index


def _ask_all(rows: Sequence[Row], clients: int, overrides: Sequence[str]) -> tuple[list[Any], float]:
    """Each server starts with no cached scores. Returns its answers, and the seconds that they took."""
    with (
        fresh_cache(Path(default_cache()).expanduser()) as cache,
        httpx2.Client(timeout=None, trust_env=False) as client,
    ):
        command = [*_IMRAG, "serve", "port=0", f"cache={cache}", *overrides]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            if not (address := server.stdout and server.stdout.readline().split()):
                raise RunError("the server did not start")

            def ask(question: str, after: str = "") -> Any:
                body = {"question": question, "history": [ask(after)] if after else []}
                if not (response := client.post(f"{address[-1]}/ask", json=body)).is_success:
                    raise RunError(f"the server answers {response.status_code}: {response.text}")
                return response.json()

            try:
                ask("Which organization develops the package that this question loads the models for?")
                started = time.perf_counter()
                with ThreadPoolExecutor(clients) as pool:
                    answers = list(pool.map(lambda row: ask(row["question"], row["after"]), rows))
                return answers, time.perf_counter() - started
            finally:
                server.kill()


def is_right(row: Row, answer: Any) -> bool:
    """It must hold one of the answers that `|` parts, or nearly equal one. Of a list, it needs all that `&` parts."""
    text = (answer["reply"] if row["kind"] == "how, why or list" and answer["found"] else answer["answer"]) or ""
    return any(
        all(contains_phrase(text, item) for item in gold.split("&")) or answer_scores(text, gold).f1 >= RIGHT_F1
        for gold in filter(None, row["answers"].split("|"))
    )


def metrics(rows: Sequence[Row], answers: Sequence[Any]) -> dict[str, str]:
    shares: dict[str, list[bool]] = defaultdict(list)
    for row, answer in zip(rows, answers, strict=True):
        right = is_right(row, answer)
        if row["answers"]:
            shares[f"{row['kind']}, right and given"].append(right and answer["found"])
        else:
            shares["unanswerable, declined"].append(not answer["found"])
        shares["right, but declined"] += [not answer["found"]] * right
        shares["found, but wrong"] += [not right] * answer["found"]
        shares["supported, but wrong"] += [not right] * bool(answer["supported"])
    return {name: f"{sum(flags)} of {len(flags)}" for name, flags in sorted(shares.items())}


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks documents", description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="as for `imrag serve`")
    parser.add_argument("--part", choices=["tune", "test"], default="test", help="(default: test)")
    parser.add_argument("--only", choices=list(COLLECTIONS), nargs="+", default=list(COLLECTIONS))
    parser.add_argument("--clients", type=int, default=16, help="(default: 16)")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keeps the documents, indexes and answers.jsonl here")
    parsed = parser.parse_args(arguments)
    rows, answers, seconds = list[Row](), list[Any](), 0.0
    with tempfile.TemporaryDirectory() as scratch:
        folder = parsed.keep or Path(scratch)
        for collection in parsed.only:
            own = [row for row in questions(parsed.part) if row["collection"] == collection]
            index = write_index(collection, parsed.part, folder)
            given, took = _ask_all(own, max(1, parsed.clients), [f"index={index}", *parsed.overrides])
            rows, answers, seconds = rows + own, answers + given, seconds + took
        write_jsonl(folder / "answers.jsonl", [row | answer for row, answer in zip(rows, answers, strict=True)])
    asked = len(rows) + sum(bool(row["after"]) for row in rows)
    print(json.dumps({"questions a second": asked / seconds, **metrics(rows, answers)}, indent=1))
