"""A second answer from the last search of a chain. Asked the whole question, a small model often stops a hop short."""

import math
from dataclasses import replace

from imrag.data.profiles import contains_phrase
from imrag.protocols import Answering
from imrag.reasoner.chains import chains_of
from imrag.types import Monologue


def rivals(monologues: dict[int, Monologue], answerer: Answering | None) -> dict[int, Monologue]:
    """The Answerer answers the last sub-question. Without one, the last note stands in for an earlier note."""
    steps, found = {}, {}
    for key, monologue in monologues.items():
        if len(chains := chains_of(monologue)) != 1 or len(chains[0]) < 2:
            continue
        (*earlier, last), rival = chains[0], replace(monologue, answer=None, answer_cut=False, citations=None)
        reading = last.candidates[last.followed or 0].reading
        if answerer and monologue.question.text.strip() not in last.query:
            steps[key] = replace(rival, question=replace(monologue.question, text=last.query))
        elif reading and any(contains_phrase(round_.note, monologue.answer or "") for round_ in earlier):
            log_prob = math.log(max(reading.probability, 1e-9))
            found[key] = replace(rival, answer=last.note, answer_log_prob=log_prob, chosen=tuple(monologue.trail))
    if answerer and steps:
        answerer.answer([*steps.values()])
    found |= {key: replace(step, question=monologues[key].question) for key, step in steps.items()}
    return {key: rival for key, rival in found.items() if rival.answer and rival.answer != monologues[key].answer}
