"""Each way of saving time or memory gives what the plain way gives."""

import random

import pytest
import torch
import transformers as hf

from helpers import FAMILIES
from imrag.models.decoding import decode
from imrag.models.packing import PACKABLE, can_pack
from imrag.models.pool import Models
from imrag.training.hf_trainer import Schedule, Training
from imrag.training.supervised.fine_tuning import fine_tune
from imrag.types import Transition

IDS = {"vocab_size": 520, "pad_token_id": 0, "eos_token_id": 1}
T5 = {"d_model": 32, "d_kv": 16, "d_ff": 64, "num_layers": 2, "num_heads": 2, "decoder_start_token_id": 0}
DECODER = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.2}
LLAMA = DECODER | {"intermediate_size": 64, "num_key_value_heads": 1}
SIZES = {"t5": T5, "mt5": T5, "gpt2": DECODER, "bloom": DECODER, "mistral": LLAMA | {"sliding_window": None}}
KINDS = [*((kind, {}) for kind in sorted(PACKABLE)), ("mistral", {"sliding_window": 5}), ("bloom", {})]


def samples():
    """Prompts with one action, with several, and with the same one twice."""
    rng = random.Random(0)

    def ids(most):
        return tuple(rng.randrange(4, 500) for _ in range(rng.randint(1, most)))

    pairs = [(prompt, ids(7)) for count in (1, 4, 3) for prompt in [ids(25)] * count]
    pairs = rng.sample([*pairs, pairs[2]], 9)
    return [Transition(prompt_ids=p, action_ids=a, log_probs=(), entropies=(), values=()) for p, a in pairs]


def plainly(model, transition):
    prompt, action = transition.prompt_ids, transition.action_ids
    if model.encoder_decoder:
        logits = model.module(input_ids=torch.tensor([prompt]), labels=torch.tensor([action])).logits[0]
    else:
        logits = model.module(input_ids=torch.tensor([prompt + action])).logits[0, len(prompt) - 1 : -1]
    return logits.log_softmax(-1)[range(len(action)), action]


def with_gradients(model, log_probs):
    """Each token has a weight of its own, so that a mix-up of tokens would show."""
    joined = torch.cat(log_probs)
    model.module.zero_grad()
    (joined * torch.linspace(-1, 1, len(joined))).mean().backward()
    return joined.detach(), {name: weight.grad.clone() for name, weight in model.weights().items()}


@pytest.mark.parametrize(("kind", "changes"), KINDS, ids=str)
def test_actions_packed_behind_one_prompt_score_and_learn_as_they_do_alone(tiny, models, tmp_path, kind, changes):
    torch.manual_seed(0)
    config = hf.AutoConfig.for_model(kind, **IDS, **SIZES.get(kind, LLAMA) | changes)
    family = hf.AutoModelForSeq2SeqLM if config.is_encoder_decoder else hf.AutoModelForCausalLM
    family.from_config(config).save_pretrained("model")
    hf.PreTrainedTokenizerFast.from_pretrained(tiny["t5"]).save_pretrained("model")
    model = models.language_model(str(tmp_path / "model"), "questioner", None)
    assert can_pack(model.module.config) == (kind in PACKABLE and not changes)
    fast = with_gradients(model, model.score(samples()).log_probs)
    plain = with_gradients(model, [plainly(model, transition) for transition in samples()])
    torch.testing.assert_close(fast, plain, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("rank", [None, 4])
def test_gradient_checkpointing_keeps_less_for_the_same_gradients(tiny, tmp_path, family, rank):
    results, kept = [], {False: [], True: []}
    for recompute, sizes in kept.items():
        models = Models(cache=tmp_path, precision="fp32", gradient_checkpointing=recompute)
        model = models.language_model(tiny[family], "role", rank)
        with torch.autograd.graph.saved_tensors_hooks(lambda t, s=sizes: s.append(t.numel()) or t, lambda t: t):
            log_probs = model.score(samples()).log_probs
        results.append(with_gradients(model, log_probs))
    torch.testing.assert_close(*results)
    assert sum(kept[True]) < sum(kept[False])


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("rank", [None, 4])
def test_bf16_stays_near_fp32_and_trains_fp32_weights(tiny, tmp_path, family, rank):
    exact, rough = (
        Models(cache=tmp_path, device="cpu", dtype=dtype).language_model(tiny[family], "role", rank)
        for dtype in ("float32", "bfloat16")
    )
    torch.manual_seed(0)
    written = decode(rough, [t.prompt_ids for t in samples()], max_new_tokens=4, batch_size=4, temperature=1.0)
    sampled = torch.tensor([log_prob for transition in written for log_prob in transition.log_probs])
    (wanted, direction), (got, gradients) = (with_gradients(m, m.score(written).log_probs) for m in (exact, rough))
    assert 0 < (got - wanted).abs().mean() < 0.1
    assert (got - sampled).abs().mean() < 0.1
    assert {weight.dtype for weight in rough.weights().values()} == {torch.float32}
    one, other = (torch.cat([part.flatten() for part in each.values()]) for each in (direction, gradients))
    assert torch.cosine_similarity(one, other, dim=0) > 0.95


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("rank", [None, 4])
def test_the_reference_policy_stays_where_fine_tuning_left_it(tiny, models, tmp_path, family, rank):
    model, schedule = models.language_model(tiny[family], "questioner", rank), Schedule(learning_rate=0.01)
    pairs = [(transition.prompt_ids, transition.action_ids) for transition in samples()]
    fine_tune(model, pairs, Training("test", schedule, 0, tmp_path / "curves", tmp_path / "work"))
    with torch.no_grad():
        warmed, reference = torch.cat(model.score(samples()).log_probs), model.frozen_copy()
        for weight in model.weights().values():
            weight += 0.3 * torch.randn_like(weight)
        torch.testing.assert_close(torch.cat(reference.score(samples()).log_probs), warmed)
        assert not torch.allclose(torch.cat(model.score(samples()).log_probs), warmed, atol=0.1)
