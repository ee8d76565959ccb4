"""Reads a monologue's notes as chains, each of which starts from something that the question names."""

from imrag.data.profiles import contains_phrase, name_of, short_name_of, text_of
from imrag.reasoner.comparisons import compare
from imrag.types import Monologue, Round


def chains_of(monologue: Monologue) -> list[list[Round]]:
    """A round goes on with the chain before it if its query holds that chain's last note."""
    chains: list[list[Round]] = []
    for round_ in monologue.rounds:
        if round_.note and round_.trail:
            if not (chains and contains_phrase(round_.query, chains[-1][-1].note)):
                chains.append([])
            chains[-1].append(round_)
    return chains


def compared(monologue: Monologue) -> str | None:
    """Carries out the comparison that the Questioner asked for, on the last notes of two chains."""
    chains = chains_of(monologue)
    if monologue.comparison is None or len(chains) != 2:
        return None
    names = [_as_asked(chain[0], monologue.question.text) for chain in chains]
    return compare(monologue.comparison, names, [chain[-1].note for chain in chains]) or None


def _as_asked(start: Round, question: str) -> str:
    """Returns the name of the chain's first passage as the question has it, or nothing if the question lacks it."""
    passage = start.trail[0]
    names = (passage.heading, name_of(passage), short_name_of(passage))
    if named := next((name for name in names if contains_phrase(question, name)), ""):
        return named
    shared = text_of(question).terms & text_of(start.query).terms
    return " ".join(word for word in name_of(passage).split() if text_of(word).terms & shared)
