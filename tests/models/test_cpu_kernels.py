import copy

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

from imrag.models.cpu import folding
from imrag.models.cpu import kernels as cpu_kernels

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("shape", [(5,), (1, 5), (3, 4, 5), (0, 5)])
def test_a_layer_gives_torchs_values_and_gradients(shape, frozen):
    torch.manual_seed(0)
    plain = torch.nn.Linear(5, 7).requires_grad_(not frozen)
    fast = cpu_kernels.OneDNNLinear(5, 7).requires_grad_(not frozen)
    fast.load_state_dict(plain.state_dict())
    inputs = torch.randn(shape, requires_grad=True)
    results = []
    for layer in (plain, fast):
        outputs = layer(inputs)
        wanted = [inputs, *(weight for weight in layer.parameters() if weight.requires_grad)]
        results.append([outputs, *torch.autograd.grad(outputs.sin().sum(), wanted)])
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("length", [1, 7, 65])
def test_attention_by_heads_is_torchs(length):
    torch.manual_seed(length)
    parts, bias = torch.randn(3, length, 4, 8).transpose(1, 2), torch.randn(4, length, length)
    wanted = torch.nn.functional.scaled_dot_product_attention(*parts, bias, scale=1.0)
    torch.testing.assert_close(cpu_kernels.attention(*parts, bias), wanted)


@pytest.mark.parametrize(("family", "loader"), [("t5", AutoModelForSeq2SeqLM), ("llama", AutoModelForCausalLM)])
def test_a_model_keeps_its_logits_and_gradients(tiny, monkeypatch, family, loader):
    monkeypatch.setattr(cpu_kernels, "available", lambda: True)
    monkeypatch.setattr(cpu_kernels, "_TINY", 0)
    plain = loader.from_pretrained(tiny[family]).eval()
    fast = copy.deepcopy(plain)
    cpu_kernels.speed_up(fast)
    assert isinstance(fast.lm_head, cpu_kernels.OneDNNLinear)
    ids = torch.arange(5, 23).view(2, 9)
    results = []
    for model in (plain, fast):
        output = model(input_ids=ids, labels=ids)
        output.loss.backward()
        results.append({"logits": output.logits} | {name: weight.grad for name, weight in model.named_parameters()})
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("family", ["t5", "llama"])
def test_folding_gives_each_adapters_own_logits(tiny, models, monkeypatch, family):
    monkeypatch.setattr(cpu_kernels, "available", lambda: True)
    monkeypatch.setattr(cpu_kernels, "_TINY", 0)
    torch.manual_seed(0)
    roles = [models.language_model(tiny[family], role, rank) for role, rank in [("questioner", 4), ("answerer", 2)]]
    assert any(isinstance(layer, folding.MergingLinear) for layer in roles[0].module.modules())
    ids = torch.randint(4, 500, (6, 100))
    for weight in (weight for role in roles for weight in role.weights().values()):
        weight.data += 0.1 * torch.randn_like(weight)
    for role in roles:
        plain = role.forward(input_ids=ids, labels=ids)[0]
        with torch.no_grad():
            folded = role.forward(input_ids=ids, labels=ids)[0]
        assert not torch.equal(folded, plain)
        torch.testing.assert_close(folded, plain, rtol=1e-3, atol=1e-3)
