"""What a report's columns and causes of errors mean."""

from imrag.evaluation.causes import Cause
from imrag.evaluation.records import REWARD

CAUSES = {
    Cause.RIGHT: "The answer matches exactly, and every gold passage was read.",
    Cause.RIGHT_ANYWAY: "The answer matches, though a gold passage was not read.",
    Cause.COMPLETE: "Every gold passage was found, and no answer was asked for.",
    Cause.WRONG_ANSWER: "Every gold passage was read, and the answer does not match.",
    Cause.DROPPED: "A round kept a gold passage that the Answerer never saw.",
    Cause.RANKED_LOW: "A missing gold passage was among a round's candidates.",
    Cause.STOPPED_EARLY: "Every round kept a gold passage, and the search ended with one still missing.",
    Cause.SECOND_HOP: "A later round kept no gold passage, or the cap on rounds came first.",
    Cause.FIRST_HOP: "The first round kept no gold passage.",
    Cause.NO_SEARCH: "The agent made no search, or its file holds none.",
    Cause.UNTRACED: "The answer does not match, and the labels name no passages.",
    Cause.UNLABELLED: "The question has no labels.",
}
_COLUMNS = {
    "em": "An exact match",
    "f1": "The harmonic mean of precision and recall",
    "prec": "Precision",
    "recall": "Recall",
    "passage_em": "The first passages of the evidence are exactly the gold ones.",
    "passage_all": "Every gold passage is in the evidence.",
    "passage_recall": "The share of the gold passages that is in the evidence.",
    "rounds": "Searches for a question.",
    "passages": "Passages that the Answerer read for a question.",
    "tokens": "Tokens that the Questioner and the Answerer read and wrote for a question.",
    "seconds": "The agent's time for a question, without loading or scoring.",
}
_SUBJECTS = {
    "": "the answer's words",
    "sp": "the supporting sentences",
    "joint": "the answer and its sentences together",
}


def column_meaning(name: str) -> str:
    subject, _, measure = name.rpartition("_")
    if name.startswith(REWARD):
        return "All that this reward paid for a question."
    return (
        f"{_COLUMNS[measure]}, of {_SUBJECTS[subject]}."
        if measure in ("em", "f1", "prec", "recall") and subject in _SUBJECTS
        else _COLUMNS[name]
    )
