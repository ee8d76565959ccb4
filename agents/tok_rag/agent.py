"""Tok-RAG (Xu et al., 2025): answer with and without the passages at once, and settle each disputed token."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from pydantic import NonNegativeFloat, PositiveInt

from imrag.models.pool import Models
from imrag.protocols import Refiner, Retriever
from imrag.reasoner.answerer import Answerer
from imrag.types import Monologue, Question

from ..rag import RAG
from .arbitration import Arbiter, Normalise, Rule
from .two_streams import TwoStreams


@dataclass(frozen=True, kw_only=True)
class TokRAG(Arbiter):
    """Plain RAG's search, and any decoder-only Answerer's model and prompts."""

    needs_internals: ClassVar[str] = "answerer"

    retriever: Retriever
    refiner: Refiner
    answerer: Answerer | None
    top_k: PositiveInt = 3
    candidates: PositiveInt = 10

    def __post_init__(self) -> None:
        self._reader()

    def run(self, questions: Sequence[Question]) -> list[Monologue]:
        return self._reader().run(questions)

    def _reader(self) -> RAG:
        return RAG(
            retriever=self.retriever,
            refiner=self.refiner,
            answerer=None if self.answerer is None else TwoStreams(self.answerer, self),
            top_k=self.top_k,
            candidates=self.candidates,
        )


class TokAnswerer(Answerer):
    """The same decoding as any agent's Answerer."""

    def __init__(
        self,
        *,
        models: Models,
        model: str,
        lora_rank: PositiveInt | None = None,
        max_prompt_tokens: PositiveInt = 512,
        max_new_tokens: PositiveInt = 32,
        batch_size: PositiveInt = 32,
        rule: Rule = "similarity",
        layer_threshold: NonNegativeFloat = 0.016,
        normalise: Normalise = "sum",
    ) -> None:
        super().__init__(
            models=models,
            model=model,
            lora_rank=lora_rank,
            max_prompt_tokens=max_prompt_tokens,
            max_new_tokens=max_new_tokens,
            batch_size=batch_size,
        )
        self._streams = TwoStreams(self, Arbiter(rule=rule, layer_threshold=layer_threshold, normalise=normalise))

    def answer(self, monologues: Sequence[Monologue]) -> None:
        self._streams.answer(monologues)
