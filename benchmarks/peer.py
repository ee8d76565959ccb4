"""Makes the peers' environment, once, under the cache."""

import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

from imrag.errors import RunError
from imrag.runtime import progress
from imrag.runtime.files import digest, read_json, write_json

REQUIREMENTS = ("trl==0.11.4", "transformers==4.45.2", "peft==0.13.2", "accelerate<1.2", "rich")
ENGINES = ("ctranslate2", "onnxruntime", "onnx")


def environment(cache: Path) -> Path:
    """Returns the peer's Python, with the same torch as ours."""
    wanted = [f"torch=={version('torch').partition('+')[0]}", *REQUIREMENTS, *ENGINES]
    folder = cache / f"peer-{digest(wanted)}"
    python = folder / "bin" / "python"
    if not (folder / "installed").exists():
        progress.note(f"Installing the peer into {folder}")
        _run(sys.executable, "-m", "venv", folder)
        _run(python, "-m", "pip", "install", *wanted)
        (folder / "installed").touch()
    return python


def measure(python: Path, module: str, job: dict[str, Any]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        shutil.copytree(Path(__file__).parent, scratch / "benchmark")
        write_json(scratch / "job.json", job)
        _run(python.absolute(), "-m", f"benchmark.{module}", "job.json", "result.json", cwd=scratch)
        return dict(read_json(scratch / "result.json"))


def _run(*command: str | Path, cwd: Path | None = None) -> None:
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if result.returncode:
        last = result.stderr.strip().rpartition("\n")[2] or f"exit status {result.returncode}"
        raise RunError(f"the peer failed in `{' '.join(map(str, command[1:4]))}`: {last}")
