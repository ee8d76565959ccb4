"""Tests each step of Tok-RAG's rule by replacing it alone, on the tokens that just one stream predicts."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor

from imrag.reasoner.answerer import Answerer
from imrag.runtime.chunks import in_chunks
from imrag.runtime.files import write_jsonl
from imrag.stage import Parts
from imrag.types import Example, Monologue

from .arbitration import TIE, Arbiter, Normalise, Reading, diverging_layer
from .probe import LayerOutputs, LogitLens, read_along
from .step_tables import step_tables
from .trials import Trial, Trials


@dataclass(frozen=True, kw_only=True)
class Steps(Trials):
    """Each question is read once with passages, at one of the shares in turn, and once without."""

    def run(self, parts: Parts, out: Path, work: Path) -> dict[str, Any]:
        numbered = list(enumerate(getattr(parts.data, self.split)))
        rows = list(in_chunks(numbered, partial(self._rows, parts), size=self.chunk_size, folder=work, label="Steps"))
        write_jsonl(out / "steps.jsonl", rows)
        return {"questions": len(numbered), "tables": list(map(asdict, step_tables(rows)))}

    def _rows(self, parts: Parts, numbered: Sequence[tuple[int, Example]]) -> list[dict[str, Any]]:
        arbiter, answerer = cast(Arbiter, parts.agent()), cast(Answerer, parts.answerer)
        mixes = self.mixes(parts, [example for _, example in numbered])
        trials = [mix[number % len(mix)] for (number, _), mix in zip(numbered, mixes, strict=True)]
        return [row for trial in trials if trial.passages for row in token_rows(answerer, arbiter, trial)]


@torch.no_grad()
def token_rows(answerer: Answerer, arbiter: Arbiter, trial: Trial) -> Iterator[dict[str, Any]]:
    model, script = answerer.language_model, answerer.target(trial.script)
    prompt, bare = answerer.prompt(trial.monologue()), answerer.prompt(Monologue(question=trial.question))
    rag, llm = (read_along(model, ids, script) for ids in (prompt.ids, bare.ids))
    rag_is_right, llm_is_right = (s.logits.argmax(-1).cpu() == torch.tensor(script) for s in (rag, llm))
    # The last token only marks where the script was cut.
    places = (rag_is_right != llm_is_right)[:-1].nonzero()[:, 0]
    if not len(places):
        return
    marks = prompt.passage_marks(model.tokenizer)
    ids, retrieved = (torch.tensor(row, device=model.device).expand(len(places), -1) for row in (prompt.ids, marks))
    margins, quantities = _measure(LogitLens(model), arbiter, rag[places], llm[places], ids, retrieved)
    for row, place in enumerate(places.tolist()):
        yield {
            "id": trial.question.id,
            "negatives": trial.share,
            "position": place,
            "rag_is_right": bool(rag_is_right[place]),
            "margins": {name: float(values[row]) for name, values in margins.items()},
            "quantities": {name: float(values[row]) for name, values in quantities.items()},
        }


def _measure(
    lens: LogitLens, arbiter: Arbiter, rag: LayerOutputs, llm: LayerOutputs, ids: Tensor, retrieved: Tensor
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """Returns the margins of the rule and its variants, which are positive for RAG, and what each step gave."""
    (p_rag, by_rag), (p_llm, by_llm) = rag.logits.softmax(-1).max(-1), llm.logits.softmax(-1).max(-1)
    reading = Reading(lens, rag, llm, ids, retrieved)
    attentive = reading.attentive_layer
    diverging = diverging_layer(lens, rag.states, llm.states, arbiter.layer_threshold)
    layer = (attentive + diverging) // 2
    token = reading.rising_token(layer)
    p_retrieved = reading.p_retrieved(layer, token, arbiter.normalise)
    attention = reading.p_retrieved(layer, None, arbiter.normalise)
    other: Normalise = "softmax" if arbiter.normalise == "sum" else "sum"

    def by_cosines(p: Tensor) -> Tensor:
        return torch.sub(*reading.cosines(p))

    def by_tokens(p: Tensor) -> Tensor:
        return torch.sub(*reading.shares(p))

    at = partial(reading.p_retrieved, normalise=arbiter.normalise)
    late = reading.rising_token(attentive)

    margins = {
        "rule=similarity": by_cosines(p_retrieved),
        "3: l* is the diverging layer": by_cosines(at(diverging, reading.rising_token(diverging))),
        "3: l* is the most attentive layer": by_cosines(at(attentive, late)),
        "4: no WordSim": by_cosines(attention),
        "4: x* is RAG's token": by_cosines(at(layer, by_rag)),
        "4: WordSim is not scaled": by_cosines(at(layer, token, scaled=False)),
        f"5: normalised by {other}": by_cosines(reading.p_retrieved(layer, token, other)),
        "6: the token with more of p_R": by_tokens(p_retrieved),
        "3 and 6: the same, at the most attentive layer": by_tokens(at(attentive, late)),
        "3, 4 and 6: the same, not scaled": by_tokens(at(attentive, late, scaled=False)),
        "the more confident stream": p_rag - p_llm,
        "rule=support": torch.maximum(p_rag - p_llm, by_tokens(at(attentive, late)) + TIE),
    }
    cos_retrieved, cos_llm = reading.cosines(p_retrieved)
    quantities = {
        "1: the most attentive layer": attentive,
        "2: the diverging layer": diverging,
        "3: l*": layer,
        "4: x* is in the passages": ((ids == token[:, None]) & retrieved).any(-1),
        "4: x* is either stream's token": (token == by_rag) | (token == by_llm),
        "5: the share of p_R that WordSim moves": (p_retrieved - attention).abs().sum(-1) / 2,
        "6: cos(w_RAG, w_R)": cos_retrieved,
        "6: cos(w_RAG, w_LLM)": cos_llm,
    }
    return margins, quantities
