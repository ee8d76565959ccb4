"""From the records of an evaluation to metrics.json."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from imrag.data.labels import passage_em
from imrag.data.text import repeats_a_pair
from imrag.evaluation.auc import auc_with_interval
from imrag.evaluation.intervals import interval
from imrag.evaluation.official import KEYS
from imrag.evaluation.records import Record
from imrag.types import StopReason

PER_QUESTION = (*KEYS, "passage_em", "passage_all", "passage_recall", "passages", "rounds", "searches")
RIGHT_F1 = 0.5


def gold_and_evidence(record: Record) -> tuple[list[str], list[str]]:
    """Both by title or, where titles do not tell gold passages from others, by id."""
    gold = record.get("gold", {})
    return (gold["ids"], record["evidence_ids"]) if "ids" in gold else (gold.get("titles", []), record["evidence"])


def per_question(record: Record) -> dict[str, float]:
    """The figures that one record supports: a question may have no labels, and an agent no Answerer."""
    figures = {"passages": float(len(record["evidence"])), "rounds": float(len(record["rounds"]))}
    figures["searches"] = figures["rounds"] + len(record.get("abandoned", ()))
    if "gold" not in record:
        return figures
    gold, evidence = gold_and_evidence(record)
    if gold:
        figures["passage_em"] = float(passage_em(evidence, gold))
        figures["passage_all"] = float(set(gold) <= set(evidence))
        figures["passage_recall"] = fmean(key in evidence for key in gold)
    for key, value in record.get("scores", {}).items():
        has_answer = key.startswith("sp_") or record["answer"] is not None
        has_facts = not key.startswith(("sp_", "joint_")) or (gold and record["sp"] is not None)
        if has_answer and has_facts:
            figures[key] = value
    return figures


def _columns(records: Sequence[Record]) -> dict[str, list[float]]:
    rows = [per_question(record) for record in records]
    return {key: [row[key] for row in rows if key in row] for key in PER_QUESTION}


def _means(records: Sequence[Record]) -> dict[str, float | None]:
    return {**{key: fmean(column) if column else None for key, column in _columns(records).items()}, "n": len(records)}


def summarise(records: Sequence[Record]) -> dict[str, Any]:
    generated = [(r["query"], record["question"]) for record in records for r in record["rounds"] if r["generated"]]
    stops = Counter(record["stop"] for record in records)
    tokens: Counter[str] = Counter()
    for record in records:
        tokens.update(record["tokens"])
    types = sorted({record["type"] for record in records if record["type"]})
    invalid_rounds = sum(not round_["valid"] for record in records for round_ in record["rounds"])
    decisions = [segment["decision"] for record in records for segment in record.get("segments", ())]
    return {
        **_means(records),
        "labelled": sum("gold" in record for record in records),
        "repetition": fmean(repeats_a_pair(*pair) for pair in generated) if generated else None,
        "retrieval_rate": decisions.count("retrieve") / len(decisions) if decisions else None,
        "invalid_actions": stops[StopReason.INVALID_ACTION] + invalid_rounds,
        "trimmed_prompts": tokens["trimmed_prompts"] / max(1, tokens["prompts"]),
        "prompt_tokens": tokens["prompt_tokens"] / len(records),
        "generated_tokens": tokens["generated_tokens"] / len(records),
        "stops": dict(stops),
        **({"check": _check(records)} if "support" in records[0] else {}),
        "intervals": {key: interval(column) for key, column in _columns(records).items() if column},
        "by_type": {type_: _means([record for record in records if record["type"] == type_]) for type_ in types},
    }


def _check(records: Sequence[Record]) -> dict[str, Any]:
    """How well the answer check tells right answers from wrong ones."""
    scored = [record for record in records if "f1" in record.get("scores", ())]
    right = [record["scores"]["f1"] >= RIGHT_F1 for record in scored]
    auc = auc_with_interval(range(len(scored)), right, [record["support"] for record in scored])
    flagged = {
        name: [not record["supported"] for record, is_right in zip(scored, right, strict=True) if is_right == side]
        for name, side in (("flagged_right", True), ("flagged_wrong", False))
    }
    shares = {name: fmean(flags) if flags else None for name, flags in flagged.items()}
    return {"auc": auc and auc[0], "auc_interval": auc and auc[1:], "right": sum(right), "n": len(right), **shares}


def predictions(records: Sequence[Record]) -> dict[str, Any]:
    return {
        "answer": {record["id"]: record["answer"] for record in records if record["answer"] is not None},
        "sp": {record["id"]: record["sp"] for record in records if record["sp"] is not None},
    }
