"""What a report relies on in the files that it reads back, so that a damaged one gets an error and not a crash."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, RootModel


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True)


class _Candidate(_Strict):
    id: str
    title: str
    score: float


class _Kept(_Strict):
    id: str
    title: str
    sentences: list[str]


class _Round(_Strict):
    thought: str
    query: str
    candidates: list[_Candidate]
    kept: list[_Kept]
    reward: float = 0.0
    rewards: dict[str, float] = {}


class _Gold(_Strict):
    answer: str
    titles: list[str]
    aliases: list[str] = []
    ids: list[str] = []


class _Tokens(_Strict):
    prompt_tokens: int
    generated_tokens: int


class _Segment(_Strict):
    text: str
    p_retrieve: float
    title: str | None
    passage_id: str | None
    fluency: float
    relevance: float | None
    support: float | None
    utility: float | None
    score: float
    tokens: list[str]
    rivals: "list[_Segment]"


class _Dispute(_Strict):
    position: int
    rag: str
    llm: str
    p_rag: float
    p_llm: float
    cos_retrieved: float
    cos_llm: float
    chosen: Literal["rag", "llm"]


class MonologueLine(_Strict):
    id: str
    question: str
    type: str | None
    rounds: list[_Round]
    abandoned: list[_Round] = []
    evidence: list[str]
    evidence_ids: list[str]
    answer: str | None
    sp: list[object] | None
    stop: str | None
    tokens: _Tokens
    segments: list[_Segment] = []
    disputes: list[_Dispute] = []
    gold: _Gold = _Gold(answer="", titles=[])
    scores: dict[str, float] = {}
    final_rewards: dict[str, float] = {}


class CurveLine(RootModel[dict[str, float]]):
    model_config = ConfigDict(strict=True)


class Metrics(_Strict):
    n: int
    intervals: dict[str, list[float]]
    setting: dict[str, object]
