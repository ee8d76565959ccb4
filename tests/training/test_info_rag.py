"""InFO-RAG's examples, and its stage."""

import random
from collections import Counter

import pytest
import torch
from safetensors.torch import load_file
from scipy.spatial.distance import jensenshannon

from helpers import FAMILIES, load, make_model, passage
from imrag.training.supervised.info_rag import MASK, Kind, completion, damaged, informativeness, text_at

TEXT = [[f"{letter}{n}" for n in range(9)] for letter in "abc"]


def test_a_text_runs_on_within_a_title_for_15_sentences_or_its_budget(tiny, models):
    tokenizer = models.frozen_language_model(tiny["t5"]).tokenizer
    passages = [*(passage("a", "It is red.", "It is blue.") for _ in range(9)), passage("b", "One is. Two is.")]
    assert [len(text_at(passages, row, tokenizer, 999)) for row in (0, 7, 9)] == [15, 4, 2]
    assert text_at(passages, 0, tokenizer, len(tokenizer.encode("It is red."))) == [["It", "is", "red."]]


def test_the_three_tasks_keep_damage_or_remove_the_sentence(tiny, models):
    model, rng = models.frozen_language_model(tiny["t5"]), random.Random(0)
    made = [completion(model, "title", TEXT, rng) for _ in range(120)]
    sentences, intact = tuple(map(" ".join, TEXT)), Counter()
    for one in made:
        chosen = f"{one.prefix} {one.target}"
        assert chosen in sentences and 3 <= len(one.prefix.split()) <= 6
        others = tuple(sentence for sentence in sentences if sentence != chosen)
        intact[one.kind] += one.context.sentences == (others if one.kind is Kind.CONTEXTUAL_STIMULATION else sentences)
    counts = Counter(one.kind for one in made)
    assert [counts[kind] / len(made) for kind in Kind] == pytest.approx([0.2, 0.4, 0.4], abs=0.1)
    assert [intact[kind] / counts[kind] for kind in Kind] == [1, pytest.approx(0, abs=0.2), 1]
    assert completion(model, "title", TEXT[:1], rng) is None


def test_only_the_more_informative_half_is_damaged_and_in_the_papers_shares():
    words = [f"w{n}" for n in range(4000)]
    (result,) = damaged([words], [range(4000)], random.Random(0))
    changed = [new for old, new in zip(words, result, strict=True) if old != new]
    assert result[:2000] == words[:2000]
    assert (len(changed) / 2000, changed.count(MASK) / 2000) == pytest.approx((0.27, 0.15), abs=0.025)


@torch.no_grad()
@pytest.mark.parametrize("family", FAMILIES)
def test_a_words_score_is_the_divergence_between_the_last_layer_and_the_first_half(family, models, tmp_path):
    model = models.frozen_language_model(make_model(family, tmp_path / family, layers=2))
    (scores,) = informativeness(model, "title", [["red", "sky"]])
    opening, red, sky = list(model.tokenizer.prompt("title")), *map(model.tokenizer.encode, (" red", " sky"))
    ids = [opening, red + sky] if family == "t5" else [opening + red + sky] * 2
    inputs = {"input_ids": torch.tensor(ids[:1]), "labels": torch.tensor(ids[1:]), "use_cache": False}
    places = slice(-len(sky), None) if family == "t5" else slice(-len(sky) - 1, -1)
    last = model.module(**inputs).logits[0, places].softmax(-1)
    decoder = model.module.get_decoder()
    del (decoder.block if family == "t5" else decoder.layers)[1]
    first = model.module(**inputs).logits[0, places].softmax(-1)
    assert scores[1] == pytest.approx(max(jensenshannon(first, last, axis=1)) ** 2, rel=1e-3)


def test_the_stage_trains_the_answerer_on_an_index_alone(tiny, succeeds, fails, tmp_path):
    for name, text in [("good", "The sky is very blue. The apple is very red."), ("short", "The sky is very blue.")]:
        (tmp_path / f"{name}.txt").write_text(text)
        succeeds("index", f"{name}.txt", f"out={name}")
    recipe = ["train", "experiment=info_rag", "data=encyclopedia", "data.train_size=5", "data.eval_size=2"]
    recipe += [f"answerer.model={tiny['llama']}", "precision=fp32", "stages.before_training.enabled=false"]
    recipe += ["stages.info_rag.examples=120", "stages.info_rag.learning_rate=0.02", "stages.eval.enabled=false"]
    succeeds(*recipe, "index=good", "out=run")
    summary = load(tmp_path / "run/stages/info_rag/stage.json")
    # An untrained model's loss is over 6.
    assert summary["loss"] < 3
    assert (summary["trains"], len(summary["tasks"])) == ("answerer", 3)
    assert all("lora" in name for name in load_file(tmp_path / "run/stages/info_rag/answerer.safetensors"))
    assert "two sentences or more" in fails(*recipe, "index=short")
