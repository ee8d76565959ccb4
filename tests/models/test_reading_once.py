"""Greedy actions are kept on disk, and serve only the weights and the budget that wrote them."""

import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from helpers import FAMILIES, lines
from imrag.models import generator
from imrag.models.identity import identity
from imrag.models.pool import Models
from imrag.models.prompts import Request
from imrag.reasoner.answerer import Answerer


@pytest.fixture
def read(monkeypatch):
    """Lists the model's name for each prompt that is decoded."""
    names, decode = [], generator.decode

    def counted(model, prompts, **settings):
        names.extend([model.name] * len(prompts))
        return decode(model, prompts, **settings)

    monkeypatch.setattr(generator, "decode", counted)
    return names


@pytest.mark.parametrize("rank", [None, 2])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_prompt_is_read_again_only_after_a_change(tiny, tmp_path, read, family, rank):
    def answerer(**settings):
        return Answerer(models=Models(cache=tmp_path, device="cpu"), model=tiny[family], lora_rank=rank, **settings)

    def replies(role, *texts, temperature=0.0):
        return role.generate([Request(lambda _, text=text: text) for text in texts], temperature)

    red, blue = replies(answerer(), "red", "blue")
    role = answerer()
    assert replies(role, "blue", "sky", "red", "sky")[::2] == [blue, red] and len(read) == 3
    replies(answerer(max_new_tokens=2), "red")
    replies(role, "red", temperature=1.0)
    assert len(read) == 5
    model = role.language_model
    model.assign({name: weight + 0.3 * torch.randn_like(weight) for name, weight in model.weights().items()})
    assert replies(role, "red") != [red]


def test_another_reader_runs_no_model_of_the_search_again(tiny, succeeds, tmp_path, read):
    shared = ["eval", "data=encyclopedia", "data.train_size=4", "data.eval_size=4", "reward=none"]
    shared += [f"questioner.model={tiny['t5']}", "agent.learned_stopping=false", "agent.max_rounds=2"]
    succeeds(*shared, f"answerer.model={tiny['gpt2']}", "out=first")
    assert tiny["t5"] in read
    read.clear()
    succeeds(*shared, f"answerer.model={tiny['llama']}", "out=second")
    assert set(read) == {tiny["llama"]}
    first, second = ([m["rounds"] for m in lines(tmp_path / name / "monologues.jsonl")] for name in ("first", "second"))
    assert first == second


def test_a_cache_that_cannot_be_written_changes_no_reply(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("imrag.models.hardware.SMALLEST_INT8_WIDTH", 0)
    (tmp_path / "file").touch()
    roles = (Answerer(models=Models(cache=tmp_path / name, device="cpu"), model=tiny["t5"]) for name in ("file", "dir"))
    blocked, free = (role.generate([Request(lambda _: "red")]) for role in roles)
    assert blocked == free


def test_two_folders_whose_files_have_the_same_sizes_and_times_share_nothing(tiny, tmp_path):
    for name in ("one", "two"):
        shutil.copytree(tiny["t5"], name)
    file = tmp_path / "two/model.safetensors"
    save_file({name: -weight for name, weight in load_file(file).items()}, file, metadata={"format": "pt"})
    shutil.copystat(tmp_path / "one/model.safetensors", file)
    assert identity("one") == identity("two")
    roles = (Answerer(models=Models(cache=tmp_path, device="cpu"), model=name) for name in ("one", "two"))
    one, two = (role.generate([Request(lambda _: "red")]) for role in roles)
    assert one != two
