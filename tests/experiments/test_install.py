"""The package as users get it: outside the checkout, with only what was shipped."""

import os
import shutil
import site
import subprocess
import sys
import zipfile

import pytest

from helpers import ROOT, load, tiny_recipe

pytestmark = pytest.mark.slow


def run(*command, **options):
    result = subprocess.run([str(part) for part in command], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_demo_runs_from_an_install_which_is_the_same_from_a_wheel_and_from_git(tiny, tmp_path):
    copy = tmp_path / "checkout"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "runs", "build", "*.egg-info", "__pycache__"))
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], [*identity, "commit", "-m", "test"]):
        run("git", *step, cwd=copy)
    pip, alone = [sys.executable, "-m", "pip"], ["--no-deps", "--no-build-isolation"]
    run(*pip, "install", *alone, "--target", tmp_path / "site", f"git+{copy.as_uri()}")
    run(*pip, "wheel", *alone, "-w", tmp_path, copy)
    with zipfile.ZipFile(next(tmp_path.glob("imrag-*.whl"))) as wheel:
        shipped = {name: wheel.read(name) for name in wheel.namelist() if ".dist-info/" not in name}
    assert {name.split("/")[0] for name in shipped} == {"imrag"}
    installed = [p for p in (tmp_path / "site/imrag").rglob("*") if p.is_file() and p.suffix != ".pyc"]
    assert shipped == {path.relative_to(tmp_path / "site").as_posix(): path.read_bytes() for path in installed}
    shutil.rmtree(copy)
    # -S skips the editable install's hook, so nothing can come from the checkout.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), *site.getsitepackages()])}
    script = tmp_path / "site/bin/imrag"
    brief = ["stages.warmup.epochs=1", "stages.answerer.epochs=1", "algorithm.steps=1"]
    run(sys.executable, "-S", script, "train", *tiny_recipe(tiny, "t5"), *brief, "out=run", env=environment)
    assert load(tmp_path / "run/metrics.json")["n"] == 12
    run(sys.executable, "-S", script, "report", "run", "--out", "report.html", env=environment)
    assert "function filter" in (tmp_path / "report.html").read_text()


def test_make_passes_over_a_python_that_is_too_new(tmp_path):
    for name, version in [("python3", "3, 14"), ("python3.13", "3, 13")]:
        script = f'#!/bin/sh\nexec {sys.executable} -c "import sys; sys.version_info = {version}; $2"\n'
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)
    environment = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    assert "python3.13 -m venv" in run("make", "--dry-run", "--always-make", "setup", cwd=ROOT, env=environment)
