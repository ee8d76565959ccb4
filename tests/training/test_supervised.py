from statistics import fmean

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from transformers import TrainingArguments as Arguments

from helpers import FAMILIES
from imrag.models.decoding import decode
from imrag.models.pool import Models
from imrag.training import checkpoints
from imrag.training.hf_trainer import Schedule, Training
from imrag.training.supervised.fine_tuning import fine_tune, training_order


def taught(model, lessons, folder, epochs):
    pairs = [(model.tokenizer.prompt(prompt), model.tokenizer.target(answer, 8)) for prompt, answer in lessons.items()]
    schedule = Schedule(epochs=epochs, learning_rate=0.01, batch_size=2, save_every=1000)
    fine_tune(model, pairs, Training("test", schedule, 0, folder / "curves", folder / "work"))
    written = decode(model, [prompt for prompt, _ in pairs], max_new_tokens=8, batch_size=2)
    return {prompt: model.tokenizer.decode(t.action_ids) for prompt, t in zip(lessons, written, strict=True)}


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("rank", [None, 16])
def test_fine_tuning_teaches_the_targets(tiny, models, tmp_path, family, rank):
    lessons = {"apple": "red", "which colour sky": "blue sky"}
    assert taught(models.language_model(tiny[family], "answerer", rank), lessons, tmp_path, 300) == lessons


def test_trl_learns_a_target_past_its_default_length(tiny, models, tmp_path, monkeypatch):
    from trl import SFTTrainer

    calls, real = [], SFTTrainer.compute_loss
    monkeypatch.setattr(SFTTrainer, "compute_loss", lambda *args, **kwargs: calls.append(1) or real(*args, **kwargs))
    lessons = {"apple " * 1100: "red"}
    assert taught(models.language_model(tiny["llama"], "answerer", None), lessons, tmp_path, 25) == lessons
    assert len(calls) == 13


def test_a_run_killed_after_its_last_checkpoint_only_loads_it(tiny, tmp_path):
    lessons = {"apple": "red", "which colour sky": "blue sky"}
    weights = []
    for _ in range(2):
        model = Models(cache=tmp_path).language_model(tiny["t5"], "answerer", None)
        taught(model, lessons, tmp_path, 3)
        weights.append(model.weights())
    torch.testing.assert_close(*weights, rtol=0, atol=0)


@pytest.mark.parametrize("family", FAMILIES)
def test_more_visible_gpus_do_not_change_the_update(tiny, tmp_path, monkeypatch, family):
    lessons, real = {"apple": "red", "sky": "blue", "which colour": "red", "blue sky": "apple"}, Arguments.__post_init__
    weights = []
    for count in (0, 3):
        monkeypatch.setattr(Arguments, "__post_init__", lambda self, n=count: real(self) or setattr(self, "_n_gpu", n))
        model = Models(cache=tmp_path, precision="fp32").language_model(tiny[family], "answerer", None)
        taught(model, lessons, tmp_path / str(count), 2)
        weights.append(model.weights())
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_the_printed_loss_is_a_running_mean(tiny, models, tmp_path, capsys):
    taught(models.language_model(tiny["t5"], "answerer", None), {"apple": "red", "sky": "blue"}, tmp_path, 60)
    losses = [event.value for event in EventAccumulator(str(tmp_path / "curves/tensorboard")).Reload().Scalars("loss")]
    assert float(capsys.readouterr().err.split()[-1]) == pytest.approx(fmean(losses[-50:]), abs=1e-3)
    assert fmean(losses[-50:]) > losses[-1] + 0.1


@given(st.lists(st.integers(1, 9), min_size=1, max_size=90), st.integers(1, 3), st.integers(1, 5))
def test_every_example_is_seen_once_an_epoch(lengths, epochs, batch_size):
    order = training_order(lengths, Training("", Schedule(epochs=epochs, batch_size=batch_size), 0, None, None))
    assert sorted(order) == sorted(list(range(len(lengths))) * epochs)


def test_a_half_written_checkpoint_is_ignored(tmp_path):
    for step in (9, 10):
        checkpoints.path_for(tmp_path, step).mkdir()
        checkpoints.commit(checkpoints.path_for(tmp_path, step))
    checkpoints.path_for(tmp_path, 20).mkdir()
    assert checkpoints.latest(tmp_path).name == "checkpoint-10"
    assert not checkpoints.path_for(tmp_path, 9).exists()
