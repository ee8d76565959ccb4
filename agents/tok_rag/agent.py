"""Tok-RAG (Xu et al., 2025): answer with and without the passages at once, and settle each disputed token."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, cast

from imrag.reasoner.answerer import Answerer
from imrag.types import Monologue

from ..rag import RAG
from .arbitration import Arbiter
from .two_streams import TwoStreams


@dataclass(kw_only=True)
class TokRAG(RAG, Arbiter):
    """Plain RAG with Tok-RAG's decoding, on a decoder-only Answerer."""

    needs_internals: ClassVar[str] = "answerer"

    def __post_init__(self) -> None:
        if self.answerer is not None:
            self.answerer = TwoStreams(cast(Answerer, self.answerer), self)


@dataclass(kw_only=True, eq=False)
class TokAnswerer(Answerer, Arbiter):
    """Any agent can answer with Tok-RAG's decoding through this."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._streams = TwoStreams(self, self)

    def answer(self, monologues: Sequence[Monologue]) -> None:
        self._streams.answer(monologues)
