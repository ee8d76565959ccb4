"""Real processes and real signals."""

import os
import signal
import time

import pytest
import torch
from safetensors.torch import load_file

from helpers import assert_same_run, tiny_recipe
from imrag.training import checkpoints
from processes import forked

pytestmark = pytest.mark.slow


def interrupt(arguments, folder, sign_of_life, number):
    """Start the command, and signal it as soon as a file shows that it is inside a stage."""
    log = folder.parent / "log"
    with forked(arguments, log) as process:
        deadline = time.monotonic() + 240
        while not any(folder.glob(sign_of_life)):
            if not process.is_alive() or time.monotonic() > deadline:
                pytest.fail(f"never saw {sign_of_life}:\n{log.read_text()}")
            time.sleep(0.002)
        os.kill(process.pid, number)
        process.join()
    assert "Traceback" not in log.read_text()
    return process.exitcode


def recipe(tiny, family, lora, precision="fp32"):
    longer = ["algorithm.steps=8", "stages.answerer.epochs=12", "data.eval_size=40", "stages.eval.chunk_size=1"]
    return ["train", *tiny_recipe(tiny, family, lora, precision), *longer, "algorithm.min_reward_spread=0"]


@pytest.mark.parametrize(("family", "lora"), [("t5", False), ("llama", True)])
def test_a_run_killed_in_every_stage_ends_as_if_never_killed(tiny, succeeds, tmp_path, family, lora):
    arguments = recipe(tiny, family, lora, "auto")
    succeeds(*arguments, "out=whole", "cache=other")
    for stage in ("warmup", "ppo", "answerer", "eval"):
        sign = f"stages/{stage}.unfinished/work/{'2.json' if stage == 'eval' else 'checkpoint-*/whole'}"
        assert interrupt([*arguments, "out=run"], tmp_path / "run", sign, signal.SIGKILL) == -signal.SIGKILL
        assert not (tmp_path / "run/stages" / stage).exists()
    assert "eval: resuming" in succeeds(*arguments, "out=run").err
    assert_same_run(tmp_path / "run", tmp_path / "whole")


def test_a_run_killed_while_the_refiner_trains_ends_as_if_never_killed(tiny, succeeds, tmp_path):
    parts = ["questioner=question_only", "answerer=none", "reward=none", "refiner=trained"]
    settings = [f"refiner.model={tiny['reranker']}", "stages.refiner.save_every=3", "stages.refiner.epochs=3"]
    arguments = ["train", "data=encyclopedia", "data.train_size=40", "data.eval_size=4", *parts, *settings]
    succeeds(*arguments, "out=whole", "cache=other")
    sign = "stages/refiner.unfinished/work/checkpoint-*/whole"
    assert interrupt([*arguments, "out=run"], tmp_path / "run", sign, signal.SIGKILL) == -signal.SIGKILL
    assert "refiner: resuming" in succeeds(*arguments, "out=run").err
    weights = [load_file(tmp_path / name / "stages/refiner/refiner.safetensors") for name in ("run", "whole")]
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_sigterm_and_ctrl_c_save_first(tiny, succeeds, tmp_path):
    rarely = [f"{key}.save_every=1000" for key in ("stages.warmup", "algorithm", "stages.answerer")]
    arguments = [*recipe(tiny, "t5", False), *rarely]
    succeeds(*arguments, "out=whole", "cache=other")
    for stage, sign, number in [
        ("warmup", "out/tensorboard/events*", signal.SIGINT),
        ("ppo", "work/best-*", signal.SIGTERM),
        ("answerer", "out/tensorboard/events*", signal.SIGTERM),
    ]:
        status = interrupt([*arguments, "out=run"], tmp_path / "run", f"stages/{stage}.unfinished/{sign}", number)
        assert status == 128 + number
        assert checkpoints.latest(tmp_path / f"run/stages/{stage}.unfinished/work") is not None
    succeeds(*arguments, "out=run")
    assert_same_run(tmp_path / "run", tmp_path / "whole")
