"""Writes and reads a line of monologues.jsonl. No other module knows its keys."""

import json
from dataclasses import asdict
from typing import Any

from pydantic import BaseModel

from imrag.evaluation.methods import Dispute, Segment
from imrag.evaluation.official import Fact
from imrag.evaluation.records import Gold, Record
from imrag.types import Hit, Monologue, Passage, Question, Round, StopReason, Transition, Usage

Line = dict[str, Any]

# A line says that a model wrote a query, but holds none of its token ids.
_EMPTY_TRANSITION = Transition(prompt_ids=(), action_ids=(), log_probs=(), entropies=(), values=())


def to_line(record: Record) -> Line:
    monologue = record.monologue
    details = {"segments": monologue.segments, "disputes": monologue.disputes}
    labels = {"gold": _without_none(**asdict(record.gold)), "scores": record.scores} if record.gold else {}
    return {
        "id": monologue.question.id,
        "question": monologue.question.text,
        "rounds": [_write_round(round_, record.rewards.get(n)) for n, round_ in enumerate(monologue.rounds)],
        "abandoned": [_write_round(round_) for round_ in monologue.abandoned],
        "evidence": [passage.title for passage in monologue.evidence],
        "evidence_ids": [passage.id for passage in monologue.evidence],
        "answer": monologue.answer,
        "stop": monologue.stop,
        "tokens": asdict(monologue.usage),
        **{key: list(map(asdict, entries)) for key, entries in details.items() if entries},
        "sp": record.facts,
        "type": record.type,
        **labels,
        **_without_none(final_rewards=record.final_rewards, support=record.support, supported=record.supported),
    }


def _write_round(round_: Round, rewards: dict[str, float] | None = None) -> Line:
    return {
        "thought": round_.thought,
        "query": round_.query,
        "generated": round_.generated,
        "valid": round_.valid,
        "candidates": [{"id": h.passage.id, "title": h.passage.title, "score": h.score} for h in round_.candidates],
        "kept": [{"id": p.id, "title": p.title, "sentences": p.sentences} for p in round_.kept],
        **({"rewards": rewards, "reward": sum(rewards.values())} if rewards else {}),
    }


def _without_none(**values: object) -> Line:
    return {key: value for key, value in values.items() if value is not None}


class _Candidate(BaseModel):
    id: str
    title: str
    score: float


class _Kept(BaseModel):
    id: str
    title: str
    sentences: tuple[str, ...]


class _Round(BaseModel):
    thought: str
    query: str
    generated: bool
    valid: bool
    candidates: list[_Candidate]
    kept: list[_Kept]
    rewards: dict[str, float] = {}


class _Tokens(BaseModel):
    prompt_tokens: int
    generated_tokens: int
    prompts: int
    trimmed_prompts: int


class _Line(BaseModel):
    id: str
    question: str
    rounds: list[_Round]
    abandoned: list[_Round] = []
    evidence: list[str]
    evidence_ids: list[str]
    answer: str | None
    stop: StopReason | None
    tokens: _Tokens
    segments: list[Segment] = []
    disputes: list[Dispute] = []
    sp: list[Fact] | None
    type: str | None
    gold: Gold | None = None
    scores: dict[str, float] = {}
    final_rewards: dict[str, float] | None = None
    support: float | None = None
    supported: bool | None = None


def from_line(row: Line, *, with_passages: bool = True) -> Record:
    """A damaged line raises ValueError. Unless `with_passages`, rounds have no candidates and keep nothing."""
    # Only from JSON does strict mode take a list for a tuple, or an object for a dataclass.
    line = _Line.model_validate_json(json.dumps(row), strict=True)
    if len(line.evidence) != len(line.evidence_ids):
        raise ValueError("evidence_ids: there should be one for each title in evidence")
    rounds = [_read_round(round_, with_passages) for round_ in line.rounds]
    sentences = {passage.id: passage.sentences for round_ in rounds for passage in round_.kept}
    evidence = zip(line.evidence_ids, line.evidence, strict=True)
    monologue = Monologue(
        question=Question(id=line.id, text=line.question),
        rounds=rounds,
        abandoned=[_read_round(round_, with_passages) for round_ in line.abandoned],
        chosen=tuple(saved_passage(id_, title, sentences.get(id_, ())) for id_, title in evidence),
        answer=line.answer,
        stop=line.stop,
        usage=Usage(**line.tokens.model_dump()),
        segments=line.segments,
        disputes=line.disputes,
    )
    return Record(
        monologue=monologue,
        facts=line.sp,
        type=line.type,
        gold=line.gold,
        scores=line.scores,
        rewards={index: round_.rewards for index, round_ in enumerate(line.rounds) if round_.rewards},
        final_rewards=line.final_rewards,
        support=line.support,
        supported=line.supported,
    )


def _read_round(round_: _Round, with_passages: bool) -> Round:
    candidates, kept = (round_.candidates, round_.kept) if with_passages else ([], [])
    return Round(
        thought=round_.thought,
        query=round_.query,
        transition=_EMPTY_TRANSITION if round_.generated else None,
        valid=round_.valid,
        candidates=tuple(Hit(passage=saved_passage(hit.id, hit.title), score=hit.score) for hit in candidates),
        kept=tuple(saved_passage(passage.id, passage.title, passage.sentences) for passage in kept),
    )


def saved_passage(id_: str, title: str, sentences: tuple[str, ...] = ()) -> Passage:
    """The saved id fills the cache of `Passage.id`, because a line may lack the text that was hashed."""
    passage = Passage(title=title, sentences=sentences)
    object.__setattr__(passage, "id", id_)
    return passage
