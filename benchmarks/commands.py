"""Times `imrag ask` and `imrag serve` from outside. No run finds another's results in the cache."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx2

from imrag.errors import RunError
from imrag.types import Example

from .meter import seconds
from .turns import Row, compare, fresh_cache

CLIENTS = 16
_IMRAG = ("-m", "imrag")


def _ended(process: subprocess.Popen[str]) -> float:
    """Waits for the process, and returns its peak memory."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def _process(*arguments: str) -> Row:
    process, peaks = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL, text=True), []
    spent = seconds(lambda: peaks.append(_ended(process)))
    if process.returncode:
        raise RunError(f"`python {' '.join(arguments)}` failed")
    return {"seconds": spent, "peak_gb": peaks[0]}


def _indexed(folder: Path, examples: Sequence[Example]) -> str:
    passages = dict.fromkeys(passage for example in examples for passage in example.paragraphs)
    rows = (json.dumps({"title": passage.title, "text": passage.text}) for passage in passages)
    (folder / "passages.jsonl").write_text("\n".join(rows), encoding="utf-8")
    _process(*_IMRAG, "index", str(folder / "passages.jsonl"), f"out={folder / 'index'}")
    return f"index={folder / 'index'}"


def ask(examples: Sequence[Example], cache: Path, turns: int) -> list[Row]:
    with tempfile.TemporaryDirectory() as name:
        index = _indexed(Path(name), examples[:1])

        def asked() -> Row:
            with fresh_cache(cache) as own:
                return _process(*_IMRAG, "ask", "--", examples[0].question.text, index, f"cache={own}")

        # The first question on a machine also writes the models in int8.
        asked()
        imports = partial(_process, "-c", "from transformers import T5ForConditionalGeneration")
        return compare({"Importing torch and transformers": imports, "imrag ask": asked}, 60, turns)


def _served(index: str, questions: Sequence[str], cache: Path, clients: int) -> Row:
    with fresh_cache(cache) as own:
        command = [sys.executable, *_IMRAG, "serve", index, "port=0", f"cache={own}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            assert server.stdout is not None
            if not (url := server.stdout.readline().removeprefix("Serving on ").strip()):
                raise RunError("`imrag serve` did not start")

            def asked(question: str) -> None:
                httpx2.post(f"{url}/ask", json={"question": question}, timeout=None, trust_env=False).raise_for_status()

            try:
                # The models load at the first question.
                asked(questions[0])
                with ThreadPoolExecutor(clients) as pool:
                    spent = seconds(lambda: list(pool.map(asked, questions[1:])))
            finally:
                server.terminate()
            return {"seconds": spent, "peak_gb": _ended(server)}


def serve(examples: Sequence[Example], cache: Path, turns: int) -> list[Row]:
    examples = examples[: CLIENTS + 1]
    with tempfile.TemporaryDirectory() as name:
        side = partial(_served, _indexed(Path(name), examples), [e.question.text for e in examples], cache)
        return compare(
            {"One client": partial(side, 1), f"{CLIENTS} clients": partial(side, CLIENTS)}, len(examples) - 1, turns
        )
