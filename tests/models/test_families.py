"""What Qwen, Llama and Gemma need, and the engine that samples them on a GPU."""

from datetime import date

import pytest
import torch

from families import chat_model
from helpers import answering, monologue
from imrag.errors import ConfigError, ModelError, ServerError
from imrag.models.decoding import decode
from imrag.models.generator import TextGenerator
from imrag.models.pool import Models
from imrag.models.prompts import Request
from imrag.models.thinking import is_thinking
from imrag.reasoner.answerer import Answerer
from imrag.training.hf_trainer import Schedule, Training
from imrag.training.supervised.fine_tuning import fine_tune
from imrag.types import Transition

ASKED = [Request(lambda _: "Who?")]


@pytest.mark.parametrize("template", ["qwen3", "qwen3_5_think", "qwen3_thinking_2507"])
def test_a_prompt_ends_after_the_thinking(models, tmp_path, template):
    tokenizer = Answerer(models=models, model=chat_model(template, tmp_path / "model")).language_model.tokenizer
    text = tokenizer.inner.decode(tokenizer.prompt("Who?"))
    assert "</think>" in text and not is_thinking(text)


def test_a_local_models_thinking_is_not_its_answer(models, tmp_path):
    answerer = Answerer(models=models, model=chat_model("qwen3", tmp_path / "model"), lora_rank=None)
    model, state = answerer.language_model, monologue()
    target = [*model.tokenizer.markup("<think>red sky</think>blue"), model.tokenizer.end_id]
    schedule = Schedule(epochs=40, batch_size=1, learning_rate=0.01, save_every=100)
    fine_tune(model, [(answerer.prompt(state).ids, target)], Training("", schedule, 0, tmp_path, tmp_path))
    answerer.answer([state])
    assert (state.answer, state.answer_cut) == ("blue", False)
    answerer.max_new_tokens = 2
    with pytest.raises(ModelError, match=r"answerer\.max_new_tokens=2 on thinking"):
        answerer.answer([state])


def test_a_prompt_does_not_hold_todays_date(models, tmp_path):
    tokenizer = Answerer(models=models, model=chat_model("llama3_2", tmp_path / "model")).language_model.tokenizer
    text = tokenizer.inner.decode(tokenizer.prompt("Who?"))
    assert "Today Date: 26 Jul 2024" in text and str(date.today().year) not in text


@pytest.mark.parametrize("rank", [4, None])
def test_gemma_ends_its_turn_and_trains_only_what_text_reaches(models, tmp_path, rank):
    folder = chat_model("gemma3", tmp_path / "model")
    answerer = Answerer(models=models, model=folder, lora_rank=rank)
    model, target = answerer.language_model, answerer.target("blue")
    assert model.tokenizer.piece(target[-1]) == "<end_of_turn>" and target[-1] in model.end_ids
    model.score([Transition(prompt_ids=answerer.prompt(monologue()).ids, action_ids=target)]).log_probs[
        0
    ].sum().backward()
    trained = [weight for weight in model.module.parameters() if weight.requires_grad]
    assert len(trained) == len(model.weights()) > 0 and all(weight.grad is not None for weight in trained)
    with pytest.raises(ConfigError, match="exceed the 700 positions"):
        Answerer(models=Models(cache=tmp_path, device="cpu"), model=folder, max_prompt_tokens=690)


def served(reply, call):
    with answering(lambda _, body, __: (404, {}) if body is None else reply(body)) as url:
        return call(TextGenerator(models=None, url=url, model="any", retries=0))


def completion(text, reason):
    return 200, {"choices": [{"message": {"content": text}, "finish_reason": reason}]}


def test_served_thinking_that_was_cut_off_is_no_answer():
    def thinks(body):
        return completion("Okay, so", "length") if body["max_tokens"] < 100 else completion("Okay</think>Ada", "stop")

    with pytest.raises(ServerError, match="max_new_tokens=32 on thinking"):
        served(thinks, lambda model: model.generate_briefly(ASKED))
    assert served(lambda _: completion("Okay, so", "length"), lambda model: model.generate_briefly(ASKED))[0].text == ""


def test_a_server_that_forbids_logprobs_still_gives_its_yes():
    def reply(body):
        refusal = {"error": {"message": "You are not allowed to request logprobs from this model", "param": None}}
        return (403, refusal) if "logprobs" in body else completion("Yes", "stop")

    assert served(reply, lambda model: model.log_p_yes(ASKED)) == [0.0]


@pytest.mark.parametrize("rank", [4, None])
def test_continuous_batching_samples_from_the_distribution_that_is_scored(tiny, tmp_path, rank):
    models = Models(cache=tmp_path, device="cpu", precision="fp32", continuous_batching=True)
    model = models.language_model(tiny["llama"], "questioner", rank)
    model.assign({name: weight + 0.05 * torch.randn_like(weight) for name, weight in model.weights().items()})
    torch.nn.init.normal_(model.add_value_head().weight)
    prompts = [model.tokenizer.prompt(text) for text in ("red", "blue sky " * 30) for _ in range(12)]

    def sample():
        torch.manual_seed(0)
        return decode(
            model, prompts, max_new_tokens=6, batch_size=32, temperature=0.7, stop=lambda ids: ids[-1] % 5 == 0
        )

    sampled = sample()
    scored = model.score(sampled, 0.7)
    assert [t.prompt_ids for t in sampled] == prompts
    assert len({t.action_ids for t in sampled[:12]}) > 1
    for transition, log_probs, values in zip(sampled, scored.log_probs, scored.values, strict=True):
        assert transition.log_probs == pytest.approx(log_probs.tolist(), abs=1e-3)
        assert transition.values == pytest.approx(values.tolist(), abs=1e-3)
        assert all(id_ % 5 for id_ in transition.action_ids[:-1])
    assert min(len(t.action_ids) for t in sampled) < 6
