"""Tok-RAG's test of a disputed token (Xu et al., 2025): is the stream with passages nearer to them, or to memory?"""

from dataclasses import dataclass
from typing import Literal

import torch
from pydantic import NonNegativeFloat
from torch import Tensor
from torch.nn.functional import cosine_similarity

from imrag.models.divergence import jensen_shannon

from .probe import LayerOutputs, LogitLens

Rule = Literal["support", "similarity", "confidence", "rag", "llm"]
Normalise = Literal["sum", "softmax"]
TIE = 1e-20


@dataclass(frozen=True, kw_only=True)
class Dispute:
    """A token of Tok-RAG's answer on which the stream with passages (RAG) and the one without (LLM) differed."""

    position: int
    rag: str
    llm: str
    p_rag: float
    p_llm: float
    layer: int
    cos_retrieved: float
    """Between the RAG stream's prediction and the passages'."""
    cos_llm: float
    """Between the two streams' predictions."""
    share_rag: float = 0.0
    share_llm: float = 0.0
    """Each token's share of p_R."""
    chosen: Literal["rag", "llm"] = "rag"

    def margin(self, rule: Rule) -> float:
        """It is above 0 where the rule takes RAG's token."""
        confidence = self.p_rag - self.p_llm
        return {
            # A tie, as where the passages hold neither token, goes to RAG.
            "support": max(confidence, self.share_rag - self.share_llm + TIE),
            "similarity": self.cos_retrieved - self.cos_llm,
            "confidence": confidence,
            "rag": 1.0,
            "llm": -1.0,
        }[rule]


@dataclass(kw_only=True, eq=False)
class Arbiter:
    rule: Rule = "support"
    """The LLM's token must be the likelier one, and have more of p_R. `similarity` compares cosines instead."""
    layer_threshold: NonNegativeFloat = 0.016
    normalise: Normalise = "sum"

    def measure(
        self, lens: LogitLens, rag: LayerOutputs, llm: LayerOutputs, ids: Tensor, retrieved: Tensor
    ) -> dict[str, Tensor]:
        """Returns the figures of a `Dispute`, by row. `retrieved` marks the passages' tokens in `ids`."""
        reading = Reading(lens, rag, llm, ids, retrieved)
        layer = reading.attentive_layer
        if self.rule != "support":
            layer = (layer + diverging_layer(lens, rag.states, llm.states, self.layer_threshold)) // 2
        p_retrieved = reading.p_retrieved(layer, reading.rising_token(layer), self.normalise)
        figures = (layer, *reading.cosines(p_retrieved), *reading.shares(p_retrieved))
        return dict(zip(("layer", "cos_retrieved", "cos_llm", "share_rag", "share_llm"), figures, strict=True))


class Reading:
    """The quantities of steps 1, 4, 5 and 6, with a row for each disputed token."""

    def __init__(self, lens: LogitLens, rag: LayerOutputs, llm: LayerOutputs, ids: Tensor, retrieved: Tensor) -> None:
        self._lens, self._states, self._retrieved = lens, rag.states, retrieved
        self._attention = rag.attention[..., : ids.shape[1]] * retrieved[:, None]
        self._words = lens.embeddings[ids].float()
        both = torch.stack([rag.logits, llm.logits]).softmax(-1)
        self._w_rag, self._w_llm = (both.to(lens.embeddings.dtype) @ lens.embeddings).float()
        self._places = [ids == stream.logits.argmax(-1, keepdim=True) for stream in (rag, llm)]
        self.attentive_layer = self._attention.sum(-1).argmax(-1) + 1

    def rising_token(self, layer: Tensor) -> Tensor:
        last = self._attention.shape[1]
        # Nothing rises from the last layer to itself.
        rise = self._lens.logits(self._states, last) - self._lens.logits(self._states, layer.clamp(max=last - 1))
        return rise.argmax(-1)

    def p_retrieved(self, layer: Tensor, token: Tensor | None, normalise: Normalise, *, scaled: bool = True) -> Tensor:
        """Returns p_R over the prompt's positions. Without a token for x*, it is made of the attention alone."""
        weights = self._attention[torch.arange(len(layer), device=layer.device), layer - 1]
        if token is not None:
            affinity = torch.einsum("rpd,rd->rp", self._words, self._lens.embeddings[token].float())
            # Scaled as in attention, or the rare words, whose embeddings are long, would take all the weight.
            scale = self._words.shape[-1] ** 0.5 if scaled else 1.0
            weights = weights * _softmax(affinity / scale, self._retrieved)
        return _softmax(weights if normalise == "softmax" else (weights + 1e-30).log(), self._retrieved)

    def cosines(self, p_retrieved: Tensor) -> tuple[Tensor, Tensor]:
        """Returns cos(w_RAG, w_R) and cos(w_RAG, w_LLM)."""
        w_retrieved = torch.einsum("rp,rpd->rd", p_retrieved, self._words)
        return cosine_similarity(self._w_rag, w_retrieved), cosine_similarity(self._w_rag, self._w_llm)

    def shares(self, p_retrieved: Tensor) -> list[Tensor]:
        """Returns how much of p_R falls on RAG's token, and on the LLM's."""
        return [(p_retrieved * places).sum(-1) for places in self._places]


def diverging_layer(lens: LogitLens, rag: Tensor, llm: Tensor, threshold: float) -> Tensor:
    """Returns the first layer where the streams' changes differ by over `threshold`, or else differ most."""
    states, count = torch.cat([rag, llm]), len(rag)
    gaps = torch.zeros(rag.shape[:2], device=rag.device)
    before = lens.logits(states, 0).softmax(-1)
    for layer in range(1, states.shape[1]):
        after = lens.logits(states, layer).softmax(-1)
        change = jensen_shannon(before, after)
        gaps[:, layer], before = (change[:count] - change[count:]).abs(), after
        # Each layer costs a pass through the head, and most rows part early.
        if (gaps > threshold).any(1).all():
            break
    passed = gaps > threshold
    return torch.where(passed.any(1), passed.int().argmax(1), gaps[:, 1:].argmax(1) + 1)


def _softmax(scores: Tensor, among: Tensor) -> Tensor:
    return scores.masked_fill(~among, -torch.inf).softmax(-1)
