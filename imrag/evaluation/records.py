"""A monologue as a line of monologues.jsonl. Labels are attached here, after the agent has finished."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from imrag.evaluation.official import question_scores
from imrag.reasoner.citations import cite
from imrag.training.reward_mix import RewardMix
from imrag.types import Example, Labels, Monologue, Payout, Round

Record = dict[str, Any]


def to_records(
    monologues: Sequence[Monologue], examples: Sequence[Example], rewards: RewardMix, *, numbered: bool = True
) -> list[Record]:
    """Unless the corpus's sentences are `numbered`, there are no supporting facts: numbers are never guessed."""
    records = []
    for monologue, example in zip(monologues, examples, strict=True):
        cited = cite(monologue) if monologue.citations is None else monologue.citations
        record = _record(monologue) | {"sp": cited if numbered else None, "type": example.type}
        if (labels := example.labels) is not None:
            _attach(record, labels, rewards([monologue], [labels])[0])
        records.append(record)
    return records


def _record(monologue: Monologue) -> Record:
    evidence = monologue.evidence
    return {
        "id": monologue.question.id,
        "question": monologue.question.text,
        "rounds": [_round(round_) for round_ in monologue.rounds],
        "abandoned": [_round(round_) for round_ in monologue.abandoned],
        "evidence": [passage.title for passage in evidence],
        "evidence_ids": [passage.id for passage in evidence],
        "answer": monologue.answer,
        "stop": monologue.stop,
        "tokens": asdict(monologue.usage),
    }


def _round(round_: Round) -> Record:
    return {
        "thought": round_.thought,
        "query": round_.query,
        "generated": round_.transition is not None and round_.valid,
        "valid": round_.valid,
        "candidates": [{"id": h.passage.id, "title": h.passage.title, "score": h.score} for h in round_.candidates],
        "kept": [{"id": p.id, "title": p.title, "sentences": p.sentences} for p in round_.kept],
    }


def _attach(record: Record, labels: Labels, payouts: dict[str, Payout]) -> None:
    record["gold"] = {"answer": labels.answer, "titles": labels.titles, "sp": labels.supporting_facts}
    record["scores"] = question_scores(record["answer"], record["sp"] or [], labels)
    if payouts:
        for number, round_ in enumerate(record["rounds"]):
            round_["rewards"] = {name: payout.rounds[number] for name, payout in payouts.items()}
            round_["reward"] = sum(round_["rewards"].values())
        record["final_rewards"] = {name: payout.final for name, payout in payouts.items() if payout.final}
