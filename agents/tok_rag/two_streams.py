"""Greedy decoding with and without the passages, side by side. Both streams go on from the token that is chosen."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest

import torch
from torch import Tensor

from imrag.errors import ConfigError
from imrag.models.batching import map_by_length
from imrag.models.language_model import Ids
from imrag.models.prompts import Prompt
from imrag.reasoner.answerer import Answerer
from imrag.types import Monologue

from .arbitration import Arbiter, Dispute
from .probe import LayerOutputs, LogitLens, Probe, eager_attention


@dataclass(kw_only=True)
class Draft:
    with_passages: Prompt
    without: Prompt
    script: Ids | None = None
    """Tokens to go on from, whichever is chosen."""
    written: list[int] = field(default_factory=list)
    disputes: list[Dispute] = field(default_factory=list)


class TwoStreams:
    def __init__(self, answerer: Answerer, arbiter: Arbiter) -> None:
        self._answerer, self._model, self._arbiter = answerer, answerer.language_model, arbiter
        if self._model.encoder_decoder:
            raise ConfigError(
                f"Tok-RAG needs a decoder-only model, and answerer.model={self._model.name} is an encoder-decoder; "
                "try answerer=smollm2"
            )
        self._lens = LogitLens(self._model)

    def answer(self, monologues: Sequence[Monologue]) -> None:
        # With no passage the two streams are one.
        Answerer.answer(self._answerer, [monologue for monologue in monologues if not monologue.evidence])
        informed = [monologue for monologue in monologues if monologue.evidence]
        for monologue, draft in zip(informed, self.write(informed), strict=True):
            monologue.answer = self._model.tokenizer.decode(draft.written, draft.with_passages.text)
            monologue.disputes = draft.disputes
            monologue.usage.count(len(draft.with_passages.ids), len(draft.written), trimmed=draft.with_passages.trimmed)
            monologue.usage.prompt_tokens += len(draft.without.ids)

    def write(self, monologues: Sequence[Monologue], scripts: Sequence[Ids] = ()) -> list[Draft]:
        """Each monologue must have evidence."""
        prompt = self._answerer.prompt
        drafts = [
            Draft(with_passages=prompt(m), without=prompt(Monologue(question=m.question)), script=script)
            for m, script in zip_longest(monologues, scripts)
        ]
        prompts = [draft.with_passages.ids for draft in drafts]
        return map_by_length(self._write, drafts, prompts, self._answerer.batch_size)

    @torch.no_grad()
    def _write(self, drafts: list[Draft]) -> list[Draft]:
        model, live = self._model, drafts
        prompts = [draft.with_passages for draft in live]
        streams = Probe(model, [p.ids for p in prompts]), Probe(model, [draft.without.ids for draft in live])
        ids, _ = model.pad([prompt.ids for prompt in prompts], left=True)
        retrieved = model.pad([prompt.passage_marks(model.tokenizer) for prompt in prompts], left=True)[0].bool()
        with eager_attention(model):
            for _ in range(self._answerer.max_new_tokens):
                tokens = self._choose(live, streams[0].layer_outputs(), streams[1].layer_outputs(), ids, retrieved)
                for draft, token in zip(live, tokens, strict=True):
                    draft.written.append(token if draft.script is None else draft.script[len(draft.written)])
                going = [row for row, draft in enumerate(live) if draft.written[-1] not in model.end_ids]
                if not going:
                    break
                live, ids, retrieved = [live[row] for row in going], ids[going], retrieved[going]
                for stream in streams:
                    stream.advance(ids.new_tensor(going), ids.new_tensor([draft.written[-1] for draft in live]))
        return drafts

    def _choose(
        self, live: list[Draft], rag: LayerOutputs, llm: LayerOutputs, ids: Tensor, retrieved: Tensor
    ) -> list[int]:
        (p_rag, by_rag), (p_llm, by_llm) = rag.logits.softmax(-1).max(-1), llm.logits.softmax(-1).max(-1)
        tokens: list[int] = by_rag.tolist()
        rows = (by_rag != by_llm).nonzero()[:, 0]
        if not len(rows):
            return tokens
        measured = self._arbiter.measure(self._lens, rag[rows], llm[rows], ids[rows], retrieved[rows])
        columns = {name: figures.tolist() for name, figures in measured.items()}
        for place, row in enumerate(rows.tolist()):
            dispute = Dispute(
                position=len(live[row].written),
                rag=self._model.tokenizer.piece(tokens[row]),
                llm=self._model.tokenizer.piece(int(by_llm[row])),
                p_rag=float(p_rag[row]),
                p_llm=float(p_llm[row]),
                **{name: column[place] for name, column in columns.items()},
            )
            if dispute.margin(self._arbiter.rule) <= 0:
                dispute, tokens[row] = replace(dispute, chosen="llm"), int(by_llm[row])
            live[row].disputes.append(dispute)
        return tokens
