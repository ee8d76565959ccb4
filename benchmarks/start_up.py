"""Times a whole `imrag ask` on a small index, beside a process that only imports the libraries which it needs."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from imrag.errors import RunError

from .turns import Row, compare

_IMRAG = ("-m", "imrag")


def _process(*arguments: str) -> Row:
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RunError(f"`python {' '.join(arguments)}` failed")
    spent = time.perf_counter() - started
    return {"seconds": spent, "peak_gb": usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)}


def table(turns: int) -> list[Row]:
    with tempfile.TemporaryDirectory() as name:
        notes, index = Path(name) / "notes.txt", Path(name) / "index"
        notes.write_text("Anna Berg wrote the report. She was born in Bergen.", encoding="utf-8")
        _process(*_IMRAG, "index", str(notes), f"out={index}")
        sides = {
            "Importing torch and transformers": ("-c", "from transformers import T5ForConditionalGeneration"),
            "imrag ask": (*_IMRAG, "ask", "Who wrote the report?", f"index={index}", f"cache={name}/cache"),
        }
        _process(*sides["imrag ask"])
        return compare({side: partial(_process, *arguments) for side, arguments in sides.items()}, 60, turns)
