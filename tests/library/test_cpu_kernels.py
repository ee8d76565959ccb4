import copy

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

from imrag.models import cpu_kernels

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


@pytest.mark.parametrize(("family", "loader"), [("t5", AutoModelForSeq2SeqLM), ("llama", AutoModelForCausalLM)])
def test_a_model_keeps_its_logits_and_gradients(tiny, monkeypatch, family, loader):
    monkeypatch.setattr(cpu_kernels, "available", lambda: True)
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
