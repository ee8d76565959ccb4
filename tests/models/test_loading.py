"""Checkpoints and devices that the recipes name, with tiny stand-ins."""

import json
import shutil

import pytest
import sentencepiece
import torch

from imrag.agents.self_rag.tokens import VOCABULARY
from imrag.errors import ConfigError
from imrag.models.hardware import choose_device
from imrag.models.pool import Models
from imrag.models.saving import save_pretrained
from imrag.training.hf_trainer import Schedule, Training
from imrag.training.supervised.fine_tuning import fine_tune


def test_a_checkpoint_with_only_a_sentencepiece_model_loads(tiny, models, tmp_path):
    folder = shutil.copytree(tiny["llama"], tmp_path / "vicuna", ignore=shutil.ignore_patterns("token*", "chat*"))
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["the sky is blue", "the apple is red"] * 20),
        model_prefix=str(folder / "tokenizer"),
        vocab_size=290,
        model_type="bpe",
        byte_fallback=True,
    )
    (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "LlamaTokenizer"}))
    tokenizer = models.language_model(str(folder), "answerer", 4).tokenizer
    assert tokenizer.decode(tokenizer.encode("the sky is red")) == "the sky is red"


def test_a_released_self_rag_loads_in_its_dtype_and_is_trained_in_fp32(tiny, models, tmp_path):
    save_pretrained(models.extended_language_model(tiny["llama"], None, VOCABULARY), tmp_path / "released")
    halved = Models(cache=tmp_path, device="cpu", dtype="bfloat16")
    trained, loaded = (halved.extended_language_model(str(tmp_path / "released"), None, VOCABULARY) for _ in range(2))
    assert trained.module.dtype == torch.bfloat16
    fine_tune(trained, [([5, 6], [7, 8])] * 2, Training("test", Schedule(batch_size=1), 0, tmp_path, tmp_path))
    trained.save(tmp_path / "weights")
    loaded.load(tmp_path / "weights")
    assert loaded.module.dtype == torch.float32
    torch.testing.assert_close(loaded.weights(), trained.weights(), rtol=0, atol=0)


def test_apples_gpu_is_chosen_where_it_is_there_for_one_process(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert [choose_device(name).type for name in ("auto", "cpu")] == ["mps", "cpu"]
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(ConfigError, match="offers auto, cpu"):
        choose_device("mps")
