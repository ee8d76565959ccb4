"""Two real processes on the CPU, as `accelerate launch` starts them."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import torch
from safetensors.torch import load_file

import updates
from helpers import assert_same_run, lines, load, tiny_recipe

pytestmark = pytest.mark.slow


def launcher(*arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["--multi_gpu", "--num_processes=2", "--main_process_ip=127.0.0.1", f"--main_process_port={port}"]
    return [sys.executable, "-m", "accelerate.commands.launch", *options, *map(str, arguments)]


def launch(*arguments):
    result = subprocess.run(launcher(*arguments), capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    return result.stderr


def test_two_ranks_make_the_update_that_one_process_makes(tiny, tmp_path):
    launch(Path(updates.__file__), tiny["t5"], tiny["llama"], tmp_path / "two")
    updates.main(tiny["t5"], tiny["llama"], tmp_path / "one")
    names = sorted(path.stem for path in (tmp_path / "one").glob("*.json"))
    assert len(names) == len(updates.CASES) * 2
    for name in names:
        figures = load(tmp_path / f"one/{name}.json")
        assert figures.pop("moved") > 1e-2
        for rank in (0, 1):
            one, two = (load_file(tmp_path / path) for path in (f"one/{name}.0.st", f"two/{name}.{rank}.st"))
            errors = torch.cat([(one[key] - two[key]).abs().flatten() for key in one])
            # Adam turns the rounding of a gradient that is nearly zero into a step, so a few weights differ by more.
            assert errors.max() < 3e-3, name
            assert errors.mean() < 1e-5, name
        shared = load(tmp_path / f"two/{name}.json")
        assert {key: shared[key] for key in figures} == pytest.approx(figures, rel=1e-3, abs=1e-5), name


def test_a_run_resumes_after_a_rank_is_killed_and_scores_each_question_once(tiny, succeeds, tmp_path):
    refiner = ["refiner=trained", f"refiner.model={tiny['reranker']}", "stages.refiner.shortlists=8"]
    # One late question a step: its rank plays three rounds while the other plays two.
    uneven = ["algorithm.questions_per_step=3", "agent.learned_stopping=false"]
    sizes = ["algorithm.steps=6", "algorithm.min_reward_spread=0", "stages.eval.chunk_size=5", "stages.warmup.epochs=4"]
    command = ["-m", "imrag", "train", *tiny_recipe(tiny, "t5"), *refiner, *uneven, *sizes, "agent.max_rounds=3"]
    launch(*command, "out=whole", "cache=other")

    with (tmp_path / "log").open("w") as log, subprocess.Popen(launcher(*command, "out=run"), stderr=log) as process:
        while not any(tmp_path.glob("run/stages/ppo.unfinished/work/checkpoint-*/whole")):
            assert process.poll() is None, (tmp_path / "log").read_text()
            time.sleep(0.002)
        (second,) = (child for child in psutil.Process(process.pid).children() if child.environ().get("RANK") == "1")
        os.kill(second.pid, signal.SIGKILL)
        assert process.wait(timeout=60) != 0
    assert launch(*command, "out=run").count("ppo: resuming") == 1
    assert_same_run(tmp_path / "run", tmp_path / "whole")

    succeeds("eval", "run=run", "stages.eval.chunk_size=5", "out=alone")
    records = lines(tmp_path / "run/monologues.jsonl")
    assert len(records) == len({record["id"] for record in records}) == 12
    assert records == lines(tmp_path / "alone/monologues.jsonl")


def test_a_sweep_under_the_launcher_is_refused(fails, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert "hydra/launcher=ray" in fails("train", "seed=0,1", "--multirun")


def test_accelerates_own_sharding_is_refused_in_favour_of_the_key(fails, monkeypatch):
    monkeypatch.setenv("ACCELERATE_USE_FSDP", "true")
    assert "add fsdp=true" in fails("train", "experiment=demo")
