"""Turns the records of an evaluation into metrics.json."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from imrag.data.text import repeats_a_pair
from imrag.evaluation.intervals import auc_with_interval, interval
from imrag.evaluation.official import KEYS
from imrag.evaluation.records import Record
from imrag.types import StopReason

PER_QUESTION = (*KEYS, "passage_em", "passage_all", "passage_recall", "passages", "rounds", "searches")
RIGHT_F1 = 0.5


def _columns(records: Sequence[Record]) -> dict[str, list[float]]:
    return {key: [record.metrics[key] for record in records if key in record.metrics] for key in PER_QUESTION}


def _means(records: Sequence[Record]) -> dict[str, float | None]:
    return {**{key: fmean(column) if column else None for key, column in _columns(records).items()}, "n": len(records)}


def summarise(records: Sequence[Record]) -> dict[str, Any]:
    monologues = [record.monologue for record in records]
    generated = [(round_.query, m.question.text) for m in monologues for round_ in m.rounds if round_.generated]
    stops = Counter(m.stop for m in monologues)
    types = sorted({record.type for record in records if record.type})
    invalid_rounds = sum(not round_.valid for m in monologues for round_ in m.rounds)
    decisions = [segment.decision for m in monologues for segment in m.segments]
    usages = [m.usage for m in monologues]
    return {
        **_means(records),
        "labelled": sum(record.gold is not None for record in records),
        "repetition": fmean(repeats_a_pair(*pair) for pair in generated) if generated else None,
        "retrieval_rate": decisions.count("retrieve") / len(decisions) if decisions else None,
        "invalid_actions": stops[StopReason.INVALID_ACTION] + invalid_rounds,
        "trimmed_prompts": sum(u.trimmed_prompts for u in usages) / max(1, sum(u.prompts for u in usages)),
        "prompt_tokens": fmean(usage.prompt_tokens for usage in usages),
        "generated_tokens": fmean(usage.generated_tokens for usage in usages),
        "stops": dict(stops),
        **({} if records[0].support is None else {"check": _check(records)}),
        "intervals": {key: interval(column) for key, column in _columns(records).items() if column},
        "by_type": {type_: _means([record for record in records if record.type == type_]) for type_ in types},
    }


def _check(records: Sequence[Record]) -> dict[str, Any]:
    """Measure how well the answer check tells right answers from wrong ones."""
    scored = [record for record in records if "f1" in record.scores]
    right = [record.scores["f1"] >= RIGHT_F1 for record in scored]
    auc = auc_with_interval(range(len(scored)), right, [record.support or 0.0 for record in scored])
    flagged = {
        name: [not record.supported for record, is_right in zip(scored, right, strict=True) if is_right == side]
        for name, side in (("flagged_right", True), ("flagged_wrong", False))
    }
    shares = {name: fmean(flags) if flags else None for name, flags in flagged.items()}
    return {"auc": auc and auc[0], "auc_interval": auc and auc[1:], "right": sum(right), "n": len(right), **shares}
