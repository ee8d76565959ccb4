"""Damaged files, full disks and closed pipes get one line, or none."""

import os
import resource
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch

from helpers import COMMAND, ROOT, flip, load, tiny_recipe, write
from imrag.experiments.cli import main
from imrag.runtime.files import writing

WEIGHTS = "stages/warmup/questioner.safetensors"


@pytest.fixture
def warm_up(tiny):
    off = [f"stages.{name}.enabled=false" for name in ("ppo", "answerer", "eval")]
    short = ["stages.warmup.epochs=0.2", "answerer=none", "reward=none"]
    replaced = ("answerer.", "reward.", "stages.warmup.epochs")
    return ["train", *(o for o in tiny_recipe(tiny, "t5") if not o.startswith(replaced)), *off, *short]


@contextmanager
def files_up_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_damage_to_weights_is_named_and_does_not_spread(warm_up, succeeds, fails):
    succeeds(*warm_up, "out=one")
    sound = Path("one", WEIGHTS).read_bytes()
    flip(Path("one", WEIGHTS))
    assert f"one/{WEIGHTS} is damaged: it fails its checksum. Restore" in fails("eval", "run=one")
    assert "warmup: reused" in succeeds(*warm_up, "out=two").err
    flip(cached := next(Path("cache/stages").glob("*/questioner.safetensors")))
    assert f"{cached} is damaged" in succeeds(*warm_up, "out=three").err
    assert Path("two", WEIGHTS).read_bytes() == Path("three", WEIGHTS).read_bytes() == cached.read_bytes() == sound


def test_a_full_disk_in_training_gets_one_line_and_the_run_resumes(warm_up, succeeds, capsys):
    # The weights fit, and the optimiser's state does not.
    with files_up_to(200_000):
        status = main([*warm_up, "out=run"])
    line = capsys.readouterr().err.splitlines()[-1]
    assert status == 1
    assert line.startswith("error: cannot write run/stages/warmup.unfinished: the disk is full")
    assert "warmup: resuming" in succeeds(*warm_up, "out=run").err


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize(
    "save", [lambda path: torch.save(torch.zeros(10**5), path), lambda path: np.save(path, np.zeros(10**5))]
)
def test_each_librarys_full_disk_names_the_file(save):
    (path := Path("full.npy")).symlink_to("/dev/full")
    with pytest.raises(OSError, match=r"cannot write full\.npy: the disk is full"), writing(path):
        save(path)


def test_a_bug_is_not_taken_for_a_full_disk():
    with pytest.raises(TypeError), writing(Path("file")):
        raise TypeError("got an unexpected positional argument")


@pytest.mark.parametrize(
    ("name", "key"),
    [
        *(("run.json", key) for key in ("format", "command", "training_stages")),
        *(("stages/ppo/stage.json", key) for key in ("key", "minutes", "trains")),
    ],
)
def test_a_key_missing_from_a_runs_record_is_named(name, key, fails):
    shutil.copytree(ROOT / "tests/stored/format_1/run", "run")
    path = Path("run", name)
    write(path, {other: value for other, value in load(path).items() if other != key})
    assert f"{path} is damaged: it has no '{key}'. Restore it" in fails("eval", "run=run")


@pytest.mark.parametrize(("arguments", "unbuffered"), [(["--help"], ""), (["score", "--help"], "1")])
def test_help_into_a_closed_pipe_is_no_error(arguments, unbuffered):
    reader, writer = os.pipe()
    os.close(reader)
    variables = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    result = subprocess.run([*COMMAND, *arguments], stdout=writer, stderr=subprocess.PIPE, env=variables)
    os.close(writer)
    assert (result.returncode, result.stderr) == (0, b"")
