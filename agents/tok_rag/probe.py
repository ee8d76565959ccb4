"""A decoder-only model's stream that also shows every layer at the current position."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from imrag.errors import ModelError
from imrag.models.language_model import Ids, LanguageModel, positions
from imrag.models.stream import ModuleStream


@dataclass(frozen=True, kw_only=True)
class LayerOutputs:
    logits: Tensor
    states: Tensor
    """Its shape is (rows, layers, width). Layer 0 is the embedding."""
    attention: Tensor
    """Its shape is (rows, layers from 1, positions). It is a mean over heads, normalised without the first token."""

    def __getitem__(self, rows: Tensor) -> "LayerOutputs":
        return LayerOutputs(logits=self.logits[rows], states=self.states[rows], attention=self.attention[rows])


class Probe(ModuleStream):
    def __init__(self, model: LanguageModel, prompts: Sequence[Ids]) -> None:
        super().__init__(model, prompts)
        # All but the last token go through the model's fast attention, which keeps no matrix of weights.
        mask = self.mask[:, :-1]
        _, _, self.cache = model.forward(
            input_ids=self.ids[:, :-1],
            attention_mask=mask,
            position_ids=positions(mask),
            logits_to_keep=1,
            use_cache=True,
        )
        self.ids = self.ids[:, -1:]

    def layer_outputs(self) -> LayerOutputs:
        """Call this in place of `step`, and within `eager_attention`."""
        with self.model.hardware.autocast(training=False):
            output = self.model.module(
                input_ids=self.ids,
                attention_mask=self.mask,
                position_ids=positions(self.mask)[:, -1:],
                cache=self.cache,
                use_cache=True,
                output_hidden_states=True,
                output_attentions=True,
            )
        return _outputs(self.model, output, self.mask, self.checked(output.logits[:, -1].float()))


@torch.no_grad()
def read_along(model: LanguageModel, prompt: Ids, script: Ids) -> LayerOutputs:
    """Reads a prompt and a given continuation in one pass. There is a row for each token of the script."""
    model.activate()
    ids, mask = model.pad([(*prompt, *script[:-1])])
    with eager_attention(model), model.hardware.autocast(training=False):
        output = model.module(input_ids=ids, use_cache=False, output_hidden_states=True, output_attentions=True)
    return _outputs(model, output, mask, output.logits[0, -len(script) :].float(), len(script))


def _outputs(model: LanguageModel, output: Any, mask: Tensor, logits: Tensor, count: int = 1) -> LayerOutputs:
    """Makes a row of each of the last `count` positions of each sequence."""
    layers = [weights for weights in getattr(output, "attentions", None) or () if weights is not None]
    if len(layers) != len(output.hidden_states) - 1:
        raise ModelError(f"Tok-RAG reads the attention of every layer, and {model.name} does not give it")
    # A layer with a sliding window has dropped the earliest positions.
    attention = [nn.functional.pad(a[:, :, -count:].float().mean(1), (mask.shape[1] - a.shape[-1], 0)) for a in layers]
    # The first token soaks up attention, in some layers far more than in others.
    spread = torch.stack(attention, dim=2) * (mask.cumsum(-1) > 1)[:, None, None]
    return LayerOutputs(
        logits=logits,
        states=torch.stack([state[:, -count:] for state in output.hidden_states], dim=2).flatten(0, 1),
        attention=nn.functional.normalize(spread.flatten(0, 1), p=1, dim=-1),
    )


@contextmanager
def eager_attention(model: LanguageModel) -> Iterator[None]:
    usual = model.module.config._attn_implementation
    model.module.set_attn_implementation("eager")
    try:
        yield
    finally:
        model.module.set_attn_implementation(usual)


class LogitLens:
    """Reads any layer's hidden state as logits, through the model's last norm and its output head."""

    def __init__(self, model: LanguageModel) -> None:
        self.embeddings: Tensor = model.module.get_input_embeddings().weight
        self._head: Any = model.module.get_output_embeddings()
        norms = [part for part in model.module.get_decoder().children() if type(part).__name__.endswith("Norm")]
        self._norm: Any = norms[-1] if norms else nn.Identity()
        if self._head.weight.shape[1] != model.module.config.get_text_config().hidden_size:
            raise ModelError(f"Tok-RAG reads hidden states through the output head, which is narrower in {model.name}")

    def logits(self, states: Tensor, layer: int | Tensor) -> Tensor:
        """Reads at one layer for all rows, or at one for each."""
        layers = torch.as_tensor(layer, device=states.device).expand(len(states))
        chosen = states[torch.arange(len(states), device=states.device), layers]
        # The last state has been through the norm already.
        normed = torch.where((layers == states.shape[1] - 1)[:, None], chosen, self._norm(chosen))
        logits: Tensor = self._head(normed).float()
        return logits
