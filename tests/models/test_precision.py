"""`precision=auto` stays near fp32, and a result does not depend on what shares its batch."""

import json
import random
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
import transformers as hf

from helpers import load
from imrag.errors import ConfigError, ModelError
from imrag.models import hardware
from imrag.models.batching import in_halves
from imrag.models.cpu import bert, int8
from imrag.models.decoding import decode
from imrag.models.pool import Models
from imrag.training.monitor import RATIO_TOLERANCE, collapses

needs_int8 = pytest.mark.skipif(not hardware.has_int8(), reason="needs oneDNN on a processor with AVX2")
WORDS = ["red", "blue", "apple", "sky", "which", "colour", "search", "answer", "now", "question", "found"]


@pytest.fixture
def narrow_models_too(monkeypatch):
    monkeypatch.setattr(hardware, "SMALLEST_INT8_WIDTH", 1)


def pools(tmp_path):
    return [Models(cache=tmp_path, device="cpu", precision=precision) for precision in ("fp32", "auto")]


def prompts(count=12):
    rng = random.Random(0)
    return [tuple(rng.randrange(4, 500) for _ in range(rng.randint(1, 40))) for _ in range(count)]


def pairs():
    rng = random.Random(0)
    return [tuple(" ".join(rng.choices(WORDS, k=rng.randint(1, 15))) for _ in "ab") for _ in range(20)]


def log_probs(transitions):
    return torch.tensor([log_prob for transition in transitions for log_prob in transition.log_probs])


@needs_int8
@pytest.mark.parametrize("seed", range(5))
def test_an_int8_row_is_the_same_beside_a_huge_neighbour(seed):
    torch.manual_seed(seed)
    weight, bias, rows = torch.randn(48, 64), torch.randn(48), torch.randn(5, 64)
    rows[0] *= 1e4
    layer = int8.Int8Linear(int8.quantised(weight), bias)
    assert torch.equal(layer(rows)[1:], torch.cat([layer(row[None]) for row in rows[1:]]))
    assert torch.cosine_similarity(layer(rows), rows @ weight.T + bias).min() > 0.999


@pytest.mark.parametrize("rank", [None, 4])
@pytest.mark.parametrize("activation", ["relu", "gated-gelu"])
def test_the_tuned_t5_writes_and_learns_as_its_own_forward_does(tiny, tmp_path, monkeypatch, rank, activation):
    monkeypatch.setattr(hardware, "cpu_has_bf16", lambda: False)
    monkeypatch.setattr("imrag.models.cpu.t5._LONG", 20)
    torch.manual_seed(0)
    size = {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 3, "decoder_start_token_id": 0}
    config = hf.T5Config(vocab_size=520, **size, feed_forward_proj=activation, tie_word_embeddings=activation == "relu")
    hf.T5ForConditionalGeneration(config).save_pretrained("model")
    hf.PreTrainedTokenizerFast.from_pretrained(tiny["t5"]).save_pretrained("model")
    plain, tuned = (models.language_model(str(tmp_path / "model"), "role", rank) for models in pools(tmp_path))
    moved = {name: weight + 0.05 * torch.randn_like(weight) for name, weight in plain.weights().items()}
    for model in (plain, tuned):
        model.assign(moved)
    assert tuned.uses_fast_t5 and not plain.uses_fast_t5
    wanted, got = (decode(model, prompts(), max_new_tokens=5, batch_size=5) for model in (plain, tuned))
    assert [t.action_ids for t in got] == [t.action_ids for t in wanted]
    torch.testing.assert_close(log_probs(got), log_probs(wanted), atol=1e-3, rtol=0)
    for model in (plain, tuned):
        torch.cat(model.score(wanted).log_probs).mean().backward()
    gradients = [{name: weight.grad for name, weight in model.weights().items()} for model in (plain, tuned)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


@needs_int8
@pytest.mark.usefixtures("narrow_models_too")
def test_greedy_int8_is_near_fp32_at_any_batch_size_and_follows_new_weights(tiny, tmp_path):
    exact, rough = (models.language_model(tiny["t5"], "role", 4) for models in pools(tmp_path))
    torch.manual_seed(0)
    for _ in range(2):
        wanted, alone, together = (
            log_probs(decode(model, prompts(), max_new_tokens=1, batch_size=size))
            for model, size in ((exact, 12), (rough, 1), (rough, 12))
        )
        torch.testing.assert_close(alone, together, atol=1e-5, rtol=0)
        assert 1e-5 < (together - wanted).abs().mean() < 0.05
        moved = {name: weight + 0.2 * torch.randn_like(weight) for name, weight in exact.weights().items()}
        for model in (exact, rough):
            model.assign(moved)


@needs_int8
@pytest.mark.usefixtures("narrow_models_too")
def test_int8_writes_the_same_to_the_bit_in_any_batch_and_scores_it_alike(tiny, tmp_path):
    model = pools(tmp_path)[1].frozen_language_model(tiny["t5"])
    alone, together = (decode(model, prompts(), max_new_tokens=6, batch_size=size) for size in (1, 12))
    assert alone == together
    with torch.no_grad():
        torch.testing.assert_close(
            torch.cat(model.score(alone, int8=True).log_probs), log_probs(alone), atol=0.1, rtol=0
        )


@needs_int8
@pytest.mark.usefixtures("narrow_models_too")
def test_a_checkpoints_int8_weights_are_kept_and_trained_ones_are_not(tiny, tmp_path, monkeypatch):
    def written(model):
        return decode(model, prompts(), max_new_tokens=3, batch_size=12)

    first = written(pools(tmp_path)[1].frozen_language_model(tiny["t5"]))
    kept = {path: path.read_bytes() for path in tmp_path.rglob("int8/*/*.safetensors")}
    damaged = min(kept)
    damaged.write_bytes(kept[damaged][:-4] + b"oops")
    made, quantised = [], int8.quantised
    monkeypatch.setattr(int8, "quantised", lambda weight: made.append(weight) or quantised(weight))
    adapted = pools(tmp_path)[1].language_model(tiny["t5"], "role", 4)
    assert written(adapted) == first and len(made) == 1
    adapted.assign({name: weight + 0.2 for name, weight in adapted.weights().items()})
    assert written(adapted) != first
    assert {path: path.read_bytes() for path in tmp_path.rglob("int8/*/*.safetensors")} == kept


@needs_int8
@pytest.mark.usefixtures("narrow_models_too")
def test_int8_does_not_hide_damaged_weights(tiny, tmp_path):
    model = pools(tmp_path)[1].language_model(tiny["t5"], "role", None)
    with torch.no_grad():
        model.module.encoder.block[0].layer[0].SelfAttention.v.weight[0, 0] = torch.nan
    with pytest.raises(ModelError, match="NaN"):
        decode(model, prompts(), max_new_tokens=2, batch_size=12)


@needs_int8
@pytest.mark.usefixtures("narrow_models_too")
def test_an_int8_cross_encoder_is_near_fp32_at_any_batch_size_and_follows_new_weights(tiny, tmp_path):
    exact, rough = (models.cross_encoder(tiny["reranker"], 64) for models in pools(tmp_path))
    assert bert.is_quantised(rough.model) and not bert.is_quantised(exact.model)
    for _ in range(2):
        wanted, alone, together = (torch.cat(m.logits(pairs(), n)) for m, n in ((exact, 20), (rough, 1), (rough, 20)))
        torch.testing.assert_close(alone, together, atol=1e-4, rtol=0)
        assert 0.95 < torch.corrcoef(torch.stack([wanted, together]))[0, 1] < 1
        moved = {name: -weight for name, weight in exact.model.state_dict().items()}
        for encoder in (exact, rough):
            encoder.model.load_state_dict(moved)


@pytest.fixture
def two_threads():
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)


@pytest.mark.usefixtures("two_threads")
def test_the_halves_of_a_batch_run_at_once_and_give_the_threads_back():
    both = threading.Barrier(2, timeout=30)

    def work(items):
        both.wait()
        return [(item, torch.get_num_threads(), torch.is_grad_enabled()) for item in items]

    assert in_halves(work, list(range(5))) == [(item, 1, False) for item in range(5)]
    with pytest.raises(ZeroDivisionError):
        in_halves(lambda items: [1 / item for item in items], [1, 0])
    with ThreadPoolExecutor() as later:
        assert later.submit(torch.get_num_threads).result() == torch.get_num_threads() == 2


@needs_int8
@pytest.mark.usefixtures("narrow_models_too", "two_threads")
def test_a_batch_in_halves_gives_the_results_of_one_thread(tiny, tmp_path):
    models = pools(tmp_path)[1]
    writer, other = (models.language_model(tiny["t5"], role, 4) for role in ("writer", "other"))
    writer.assign({name: weight + 0.2 * torch.randn_like(weight) for name, weight in writer.weights().items()})
    reranker, embedder = models.cross_encoder(tiny["reranker"], 64), models.sentence_encoder(tiny["encoder"])
    results = []
    for threads in (2, 1):
        torch.set_num_threads(threads)
        other.activate()
        written = decode(writer, prompts(7) + prompts(2), max_new_tokens=4, batch_size=5)
        vectors = embedder.encode([text for text, _ in pairs()], convert_to_tensor=True)
        results.append([log_probs(written), torch.cat(reranker.logits(pairs(), 7)), vectors])
    torch.testing.assert_close(*results, atol=1e-3, rtol=0)


@needs_int8
@pytest.mark.usefixtures("narrow_models_too")
def test_int8_embeddings_are_near_fp32(tiny, tmp_path):
    texts = [text for text, _ in pairs()]
    exact, rough = (m.sentence_encoder(tiny["encoder"]).encode(texts, convert_to_tensor=True) for m in pools(tmp_path))
    assert torch.cosine_similarity(exact, rough).min() > 0.999
    assert not torch.equal(exact, rough)


@needs_int8
@pytest.mark.usefixtures("narrow_models_too")
def test_a_dense_index_serves_either_precision_and_fp32_gets_vectors_of_its_own(tiny, succeeds, tmp_path):
    (tmp_path / "notes.txt").write_text("The sky is blue.")
    (tmp_path / "asked.csv").write_text("question,answer\nWhich colour?,blue\n")
    dense = ["retriever=dense", f"retriever.model={tiny['encoder']}"]
    succeeds("index", "notes.txt", *dense, "out=index")
    search = ["eval", "agent=rag", "answerer=none", "reward=none", "data.eval=asked.csv", "index=index", *dense]
    succeeds(*search, "precision=fp32", "out=exact")
    assert load(tmp_path / "exact/metrics.json")["setting"]["precision"] == {"training": "fp32", "frozen": "fp32"}
    assert len(list(tmp_path.glob("index/**/vectors-*/data"))) == 1
    succeeds("index", "notes.txt", *dense, "precision=fp32", "out=index")
    assert len(list(tmp_path.glob("index/**/vectors-*/data"))) == 2


@pytest.mark.usefixtures("narrow_models_too")
@pytest.mark.parametrize("family", ["t5", "llama"])
@pytest.mark.parametrize("bf16", [False, True])
def test_the_ratio_starts_at_one_whatever_the_processor(tiny, tmp_path, monkeypatch, family, bf16):
    # A tiny model is quick even where bf16 is emulated.
    monkeypatch.setattr(hardware, "cpu_has_bf16", lambda: bf16)
    model = pools(tmp_path)[1].language_model(tiny[family], "role", None)
    torch.manual_seed(0)
    sampled = decode(model, prompts(4) * 3, max_new_tokens=5, batch_size=12, temperature=1.0)
    scored = torch.cat(model.score(sampled).log_probs)
    assert ((scored - log_probs(sampled)).exp() - 1).abs().mean() < (RATIO_TOLERANCE if bf16 else 1e-4)
    scored.sum().backward()
    assert {(weight.dtype, weight.grad.dtype) for weight in model.weights().values()} == {(torch.float32,) * 2}
    assert model.hardware.describe()["training"] == ("bf16" if bf16 else "fp32")


def test_a_ratio_that_starts_far_from_one_is_named():
    assert list(collapses([{"return": 1.0, "initial_ratio_drift": 0.3}])) == ["rounding error"]
    assert not collapses([{"return": 1.0, "initial_ratio_drift": 0.01}])


def test_bf16_weights_and_fp32_precision_are_refused_together(tmp_path):
    with pytest.raises(ConfigError, match="precision=fp32"):
        Models(cache=tmp_path, precision="fp32", dtype="bfloat16")


@pytest.mark.parametrize("kind", ["llama", "reranker", "encoder"])
def test_a_models_own_code_runs_only_on_the_users_word(tiny, tmp_path, monkeypatch, kind):
    folder = Path(shutil.copytree(tiny[kind], tmp_path / "strangers"))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()\n")
    config = json.loads((folder / "config.json").read_text())
    config |= {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (folder / "config.json").write_text(json.dumps(config))
    monkeypatch.setattr("builtins.input", lambda _: "y")
    monkeypatch.setattr(hf.dynamic_module_utils, "HF_MODULES_CACHE", str(tmp_path / "modules"))
    loading = {
        "llama": lambda models: models.frozen_language_model(str(folder)),
        "reranker": lambda models: models.cross_encoder(str(folder), 64),
        "encoder": lambda models: models.sentence_encoder(str(folder)),
    }[kind]
    with pytest.raises(ModelError, match="trust_remote_code=true"):
        loading(Models(cache=tmp_path))
    assert not (tmp_path / "ran").exists()
    if kind == "llama":
        with pytest.raises(ModelError, match="Config"):
            loading(Models(cache=tmp_path, trust_remote_code=True))
        assert (tmp_path / "ran").exists()
