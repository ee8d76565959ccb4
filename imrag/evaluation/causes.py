"""Reads the cause of a question's error off its monologue."""

from enum import StrEnum

from imrag.evaluation.records import Record
from imrag.types import StopReason


class Cause(StrEnum):
    """Every question has exactly one."""

    RIGHT = "right"
    RIGHT_ANYWAY = "right, evidence incomplete"
    COMPLETE = "evidence complete, no Answerer"
    WRONG_ANSWER = "evidence complete, answer wrong"
    DROPPED = "gold found, then dropped"
    RANKED_LOW = "gold retrieved, ranked too low"
    STOPPED_EARLY = "stopped early"
    SECOND_HOP = "second hop missed"
    FIRST_HOP = "first hop missed"
    NO_SEARCH = "no search"
    UNTRACED = "wrong, no gold passages"
    UNLABELLED = "not scored"


def cause_of(record: Record) -> Cause:
    monologue, gold = record.monologue, record.gold_keys
    answered = record.gold is not None and monologue.answer is not None
    if not gold and not answered:
        return Cause.UNLABELLED
    complete = not gold or record.metrics.get("passage_all")
    if answered and record.scores.get("em"):
        return Cause.RIGHT if complete else Cause.RIGHT_ANYWAY
    if not gold:
        return Cause.UNTRACED
    if complete:
        return Cause.WRONG_ANSWER if answered else Cause.COMPLETE
    missing = set(gold) - set(map(record.key, monologue.evidence))
    rounds = (*monologue.rounds, *monologue.abandoned)
    if any(record.key(passage) in missing for round_ in rounds for passage in round_.kept):
        return Cause.DROPPED
    hits = [any(map(record.is_gold, round_.kept)) for round_ in monologue.rounds]
    if not hits:
        return Cause.NO_SEARCH if monologue.stop == StopReason.NO_SEARCH else Cause.STOPPED_EARLY
    # If a later search failed, that came first, whatever the agent did next.
    if all(hits) and monologue.stop in (StopReason.ANSWERED, StopReason.INVALID_ACTION):
        return Cause.STOPPED_EARLY
    if any(record.key(hit.passage) in missing for round_ in rounds for hit in round_.candidates):
        return Cause.RANKED_LOW
    return Cause.SECOND_HOP if hits[0] else Cause.FIRST_HOP
