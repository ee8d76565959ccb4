"""Where a question's error comes from, read off its monologue."""

from enum import StrEnum

from imrag.evaluation.metrics import gold_and_evidence
from imrag.evaluation.records import Record, is_gold
from imrag.types import StopReason


class Cause(StrEnum):
    """Every question has exactly one."""

    RIGHT = "right"
    RIGHT_ANYWAY = "right, evidence incomplete"
    COMPLETE = "evidence complete, no Answerer"
    WRONG_ANSWER = "evidence complete, answer wrong"
    STOPPED_EARLY = "stopped early"
    SECOND_HOP = "second hop missed"
    FIRST_HOP = "first hop missed"
    NO_SEARCH = "no search"
    UNTRACED = "wrong, no gold passages"
    UNLABELLED = "not scored"


def cause_of(record: Record) -> Cause:
    gold, evidence = gold_and_evidence(record)
    answered = "gold" in record and record["answer"] is not None
    if not gold and not answered:
        return Cause.UNLABELLED
    complete = set(gold) <= set(evidence)
    if answered and record.get("scores", {}).get("em"):
        return Cause.RIGHT if complete else Cause.RIGHT_ANYWAY
    if not gold:
        return Cause.UNTRACED
    if complete:
        return Cause.WRONG_ANSWER if answered else Cause.COMPLETE
    hits = [any(is_gold(record, passage) for passage in round_["kept"]) for round_ in record["rounds"]]
    if not hits:
        return Cause.NO_SEARCH if record["stop"] == StopReason.NO_SEARCH else Cause.STOPPED_EARLY
    if not hits[0]:
        return Cause.FIRST_HOP
    # If a later search failed, that came first, whatever the agent did next.
    gave_up = record["stop"] in (StopReason.ANSWERED, StopReason.INVALID_ACTION)
    return Cause.STOPPED_EARLY if gave_up and all(hits) else Cause.SECOND_HOP
