"""Sweeps on a real local Ray, and through Submitit's local executor, which requeues as Slurm's does."""

import os
import signal
import subprocess
import tempfile
import time
from contextlib import suppress

import psutil
import pytest
import submitit
import yaml

from helpers import COMMAND, imrag, lines, load, tiny_recipe
from imrag.reporting.systems import SWEEP_PAGE

pytestmark = pytest.mark.slow


def recipe(tiny):
    return ["train", *tiny_recipe(tiny, "t5"), "stages.warmup.epochs=4", "stages.answerer.enabled=false", "out=sweep"]


def test_parallel_jobs_on_ray_share_an_index_and_a_stage_and_outlive_a_failure(tiny, succeeds, tmp_path):
    ray = [
        "hydra/launcher=ray",
        "+hydra.launcher.ray.init.num_cpus=2",
        "+hydra.launcher.ray.init.include_dashboard=false",
    ]
    # Ray's sockets need a short path, and without clusters it stays on loopback.
    with tempfile.TemporaryDirectory() as short:
        environment = os.environ | {"RAY_TMPDIR": short, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        result = imrag(*recipe(tiny), "algorithm.steps=1,2,0", *ray, "--multirun", env=environment)
    printed = result.stdout + result.stderr
    assert result.returncode == 1
    assert "error: 1 of 3 jobs failed" in result.stderr, printed
    assert (printed.count("warmup: starting"), printed.count("warmup: reused")) == (1, 1)
    finished = [path.parent for path in tmp_path.glob("sweep/*/metrics.json")]
    runs = {lines(run / "stages/ppo/log.jsonl")[-1]["step"]: run for run in finished}
    assert (len(finished), sorted(runs)) == (2, [1, 2])
    assert (tmp_path / "sweep" / SWEEP_PAGE).exists()
    assert not list(tmp_path.glob("sweep/.outcomes*"))
    succeeds(*recipe(tiny), "algorithm.steps=2", "cache=other", "out=alone")
    assert lines(runs[2] / "stages/ppo/log.jsonl") == lines(tmp_path / "alone/stages/ppo/log.jsonl")
    assert load(runs[2] / "predictions.json") == load(tmp_path / "alone/predictions.json")


def test_a_job_that_submitit_pre_empts_is_requeued_and_resumes(tiny, tmp_path):
    command = [*COMMAND, *recipe(tiny), "algorithm.steps=8", "hydra/launcher=submitit_local", "--multirun"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        while not any(tmp_path.glob("sweep/*/stages/ppo.unfinished/work/checkpoint-*/whole")):
            assert process.poll() is None, process.stdout.read()
            time.sleep(0.002)
        for child in psutil.Process(process.pid).children(recursive=True):
            with suppress(psutil.Error):
                if "submitit.core._submit" in child.cmdline():
                    child.send_signal(signal.SIGUSR2)
        printed, _ = process.communicate(timeout=200)
    assert process.returncode == 0, printed
    assert "ppo: resuming" in "".join(path.read_text() for path in tmp_path.glob("sweep/.submitit/*/*.err"))
    (log,) = tmp_path.glob("sweep/*/stages/ppo/log.jsonl")
    assert [row["step"] for row in lines(log)] == list(range(9))


def test_the_slurm_config_asks_for_a_warning_and_a_requeue(succeeds):
    launcher = yaml.safe_load(succeeds("train", "hydra/launcher=slurm", "--cfg", "hydra").out)["hydra"]["launcher"]
    assert launcher["max_num_timeout"] > 0
    script = submitit.slurm.slurm._make_sbatch_string(
        "true", "logs", **{key: launcher[key] for key in ("signal_delay_s", "additional_parameters")}
    )
    assert {"#SBATCH --requeue", "#SBATCH --signal=USR2@120"} <= set(script.splitlines())
