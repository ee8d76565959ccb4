"""Asks the questions of documents.csv about the READMEs of installed packages. They are model-labelled."""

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
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from typing import Any

import httpx2
from markdown_it import MarkdownIt

from imrag.data.profiles import contains_phrase
from imrag.errors import RunError
from imrag.evaluation.metrics import RIGHT_F1
from imrag.evaluation.official import answer_scores
from imrag.runtime.files import write_jsonl, write_text

_IMRAG = (sys.executable, "-m", "imrag")

# `make setup` installs them all, in the versions of constraints.txt.
_PACKAGES = """
absl-py aiohappyeyeballs aiohttp aiosignal anyio attrs boto3 botocore cachetools certifi cffi click cloudpickle
contourpy cryptography dill distlib execnet gguf gitdb greenlet grimp h11 hf-xet httpx hypothesis import-linter Jinja2
jmespath joblib jsonschema lxml MarkupSafe mdurl msgpack multidict mypy omegaconf platformdirs playwright pluggy
pycparser Pygments PyStemmer pytest python-docx referencing requests s3transfer safetensors shellingham smmap sniffio
starlette submitit truststore urllib3 uvicorn Werkzeug
"""


def write_documents(folder: Path) -> None:
    """Every fourth is plain text under its package's metadata, and half of those in Markdown become HTML."""
    for number, name in enumerate(_PACKAGES.split()):
        try:
            whole = distribution(name).read_text("METADATA") or ""
        except PackageNotFoundError as error:
            raise RunError(f"{name} is not installed; run this in the environment of `make setup`") from error
        head, _, body = whole.partition("\n\n")
        if number % 4 == 0:
            write_text(folder / f"{name}.txt", whole)
        elif "text/markdown" not in head:
            write_text(folder / f"{name}.rst", body)
        elif number % 2:
            write_text(folder / f"{name}.md", body)
        else:
            write_text(folder / f"{name}.html", MarkdownIt().render(body))


def _ask_all(questions: Sequence[str], clients: int, overrides: Sequence[str]) -> tuple[list[Any], float]:
    """Each server starts with no cached scores. Returns its answers, and questions a second."""
    with tempfile.TemporaryDirectory() as cache, httpx2.Client(timeout=None, trust_env=False) as client:
        command = [*_IMRAG, "serve", "port=0", f"cache={cache}", *overrides]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            if not (address := server.stdout and server.stdout.readline().split()):
                raise RunError("the server did not start")

            def ask(question: str) -> Any:
                if not (response := client.post(f"{address[-1]}/ask", json={"question": question})).is_success:
                    raise RunError(f"the server answers {response.status_code}: {response.text}")
                return response.json()

            try:
                ask("Which organization develops the package that this question loads the models for?")
                started = time.perf_counter()
                with ThreadPoolExecutor(clients) as pool:
                    return list(pool.map(ask, questions)), len(questions) / (time.perf_counter() - started)
            finally:
                server.kill()


def metrics(rows: Sequence[dict[str, str]], answers: Sequence[Any]) -> dict[str, str]:
    """An answer is right if it holds one of the row's answers, or nearly equals one."""
    shares: dict[str, list[bool]] = defaultdict(list)
    for row, answer in zip(rows, answers, strict=True):
        kind, text, known = row["kind"], answer["answer"] or "", filter(None, row["answers"].split("|"))
        is_right = any(contains_phrase(text, gold) or answer_scores(text, gold).f1 >= RIGHT_F1 for gold in known)
        if row["answers"]:
            shares[f"{kind}, right and given"].append(is_right and answer["found"])
            shares[f"{kind}, in one round"].append(len(answer["rounds"]) == 1)
        else:
            shares[f"{kind}, declined"].append(not answer["found"])
        shares["right, but declined"] += [not answer["found"]] * is_right
        shares["supported, but wrong"] += [not is_right] * bool(answer["supported"])
    return {name: f"{sum(flags)} of {len(flags)}" for name, flags in sorted(shares.items())}


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks documents", description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="as for `imrag serve`")
    parser.add_argument("--clients", type=int, nargs="+", default=[16], help="times each number (default: 16)")
    parser.add_argument("--answers", type=Path, metavar="FILE", help="also write the answers here, as JSON Lines")
    parsed = parser.parse_args(arguments)
    rows = list(csv.DictReader(Path(__file__).with_suffix(".csv").read_text(encoding="utf-8").splitlines()))
    with tempfile.TemporaryDirectory() as name:
        write_documents(Path(name, "documents"))
        if subprocess.run([*_IMRAG, "index", f"{name}/documents", f"out={name}/index"], stdout=sys.stderr).returncode:
            raise RunError("the documents could not be indexed")
        for clients in parsed.clients:
            questions, overrides = [row["question"] for row in rows], [f"index={name}/index", *parsed.overrides]
            answers, rate = _ask_all(questions, max(1, clients), overrides)
            print(json.dumps({"clients": clients, "questions a second": rate, **metrics(rows, answers)}, indent=1))
            if parsed.answers:
                write_jsonl(parsed.answers, answers)
