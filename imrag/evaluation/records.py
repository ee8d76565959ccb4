"""A monologue as a line of monologues.jsonl. Labels are attached here, after the agent has finished."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

from imrag.evaluation.official import Fact, question_scores
from imrag.reasoner.citations import cite
from imrag.types import Example, Labels, Monologue, Payout, Round

Record = dict[str, Any]
Rewards = Callable[[Sequence[Monologue], Sequence[Labels]], list[dict[str, Payout]]]
"""For each monologue, what each named reward pays."""


def is_gold(record: Record, passage: Record) -> bool:
    """For a candidate or a kept passage of the record."""
    gold = record.get("gold", {})
    return passage["id"] in gold["ids"] if "ids" in gold else passage["title"] in gold.get("titles", ())


def to_records(
    monologues: Sequence[Monologue], examples: Sequence[Example], rewards: Rewards, *, numbered: bool = True
) -> list[Record]:
    """Unless the corpus's sentences are `numbered`, there are no supporting facts: numbers are never guessed."""
    records = []
    for monologue, example in zip(monologues, examples, strict=True):
        cited = cite(monologue)
        facts = _paragraphs(cited, monologue, example) if example.cites_paragraphs else cited if numbered else None
        record = _record(monologue) | {"sp": facts, "type": example.type}
        if (labels := example.labels) is not None:
            _attach(record, labels, rewards([monologue], [labels])[0])
        records.append(record)
    return records


def _paragraphs(cited: Sequence[Fact], monologue: Monologue, example: Example) -> list[Fact]:
    """Each cited passage with its place among the question's own paragraphs; one from elsewhere gets a negative."""
    places = {passage: place for place, passage in enumerate(example.paragraphs)}
    passages = [passage.whole for passage in monologue.evidence if passage.title in dict(cited)]
    return [(passage.title, places.get(passage, -number)) for number, passage in enumerate(passages, 1)]


def _record(monologue: Monologue) -> Record:
    evidence = monologue.evidence
    details = {"segments": list(map(asdict, monologue.segments)), "disputes": list(map(asdict, monologue.disputes))}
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
    } | {name: entries for name, entries in details.items() if entries}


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
    if labels.aliases:
        record["gold"]["aliases"] = labels.aliases
    if labels.by_content:
        record["gold"]["ids"] = labels.keys
    record["scores"] = question_scores(record["answer"], record["sp"] or [], labels)
    if payouts:
        for number, round_ in enumerate(record["rounds"]):
            round_["rewards"] = {name: payout.rounds[number] for name, payout in payouts.items()}
            round_["reward"] = sum(round_["rewards"].values())
        record["final_rewards"] = {name: payout.final for name, payout in payouts.items() if payout.final}
