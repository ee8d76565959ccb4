"""Example monologues for the warm-up, built from training labels."""

import random
from collections.abc import Callable, Sequence

from imrag.data.profiles import name_of
from imrag.data.splits import labels_of
from imrag.data.text import terms, words
from imrag.protocols import SearchingAgent
from imrag.reasoner.actions import ANSWER_NOW, search_for
from imrag.reasoner.questioner import Questioner
from imrag.types import Example, Labels, Monologue, Passage

_CONNECTORS = frozenset(["a", "an", "and", "at", "by", "for", "in", "of", "on", "the", "to"])
_PUNCTUATION = "?,.;:\"'()“”‘’"

Keeps = Callable[[bool], bool]
"""Decides whether a phrase of the question goes into a query, given whether the evidence covers it."""


def _visible_name(passage: Passage, visible: set[str]) -> str:
    """Keeps what the prompt shows of a title. A word from elsewhere would teach the model to invent titles."""
    name = name_of(passage)
    if set(words(name)) <= visible:
        return name
    return " ".join(word for word in name.split() if terms(word) and set(words(word)) <= visible)


def _phrases(question: str, covered: set[str], used: set[str], keeps: Keeps) -> list[str]:
    """Returns the chosen phrases of the question, less the words in `used`, with the small words that join them.

    A phrase is a run of content words that the evidence covers, or a run that it does not.
    """
    kept: list[str] = []
    joint: list[str] | None = None
    phrase_is_covered: bool | None = None
    keeping = False
    for word in (raw.strip(_PUNCTUATION) for raw in question.split()):
        stems = set(terms(word))
        if not stems:
            joint = [*joint, word] if joint is not None and word in _CONNECTORS else None
            phrase_is_covered = None
            continue
        if phrase_is_covered != (stems <= covered):
            phrase_is_covered = stems <= covered
            keeping = keeps(phrase_is_covered)
        if keeping and not stems <= used:
            kept += [*(joint or []), word]
            used = used | stems
            joint = []
        else:
            joint = None
    return kept


def varied(variation: float, rng: random.Random) -> Keeps:
    """Keep what the evidence does not cover, but not always.

    PPO can only prefer what the Questioner sometimes writes. Taught one strict rule, it writes the same query every
    time, and never finds out that a covered word such as "band" would have helped.
    """
    return lambda covered: rng.random() < variation if covered else rng.random() >= variation / 2


def next_query(monologue: Monologue, labels: Labels, prompt: str, keeps: Keeps) -> str | None:
    """Joins the next gold passage's name to what the evidence leaves open of the question. None means done."""
    question = monologue.question.text
    found = [passage for passage in monologue.evidence if labels.key(passage) in labels.keys]
    missing = [passage for passage in labels.gold if labels.key(passage) not in map(labels.key, found)]
    if not missing:
        return None
    if not monologue.rounds:
        return question
    visible = set(words(prompt))

    def share_shown(passage: Passage) -> float:
        name = words(name_of(passage))
        return sum(word in visible for word in name) / max(1, len(name))

    name = _visible_name(max(missing, key=share_shown), visible)
    covered = {term for passage in found for term in terms(str(passage))}
    query = " ".join([name, *_phrases(question, covered, set(terms(name)), keeps)]).strip()
    return query or question


def demonstrate(
    examples: Sequence[Example],
    agent: SearchingAgent,
    questioner: Questioner,
    *,
    late_share: float,
    variation: float,
    seed: int,
) -> list[tuple[Sequence[int], Sequence[int]]]:
    """Returns (prompt ids, target ids) along each question's search.

    The queries go to the real Retriever, so states after a wrong passage come up as they will in use. States with two
    or more passages are long and mostly teach stopping, so only `late_share` of the questions go that far.
    """
    live = [
        (Monologue(question=example.question), labels)
        for example, labels in zip(examples, labels_of(examples, with_gold_text=True), strict=True)
    ]
    pairs: list[tuple[Sequence[int], Sequence[int]]] = []
    for number in range(agent.max_rounds):
        going, queries = [], []
        for monologue, labels in live:
            prompt = questioner.prompt(monologue)
            rng = random.Random(f"{seed} {monologue.question.id} {number}")
            query = next_query(monologue, labels, prompt.text, varied(variation, rng))
            if (number > 0 or agent.writes_first_query) and (query is not None or agent.learned_stopping):
                pairs.append((prompt.ids, questioner.target(ANSWER_NOW if query is None else search_for(query))))
            goes_on = number != 1 or rng.random() < late_share
            if query is not None and number + 1 < agent.max_rounds and goes_on:
                going.append((monologue, labels))
                queries.append(query)
        live = going
        if not live:
            break
        agent.play_round([monologue for monologue, _ in live], queries)
    return pairs
