"""Self-RAG's segments and Tok-RAG's disputes are read back as these, since the library may not import an agent."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Segment:
    text: str
    decision: str
    p_retrieve: float
    title: str | None
    passage_id: str | None
    fluency: float
    relevance: float | None
    support: float | None
    utility: float | None
    score: float
    tokens: tuple[str, ...]
    rivals: "tuple[Segment, ...]"


@dataclass(frozen=True, kw_only=True)
class Dispute:
    position: int
    rag: str
    llm: str
    p_rag: float
    p_llm: float
    layer: int
    cos_retrieved: float
    cos_llm: float
    chosen: Literal["rag", "llm"]
