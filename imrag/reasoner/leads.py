"""A Questioner that needs no training: it follows the names that the evidence brings up."""

import re
from collections.abc import Sequence

from imrag.data.profiles import profile_of, terms_in
from imrag.data.text import terms
from imrag.protocols import Action
from imrag.types import Monologue

_WORD = re.compile(r"\w+(?:[-']\w+)*")
_SENTENCES = 2


class Leads:
    """The second query is the new names in the first passage, and what of the question that passage leaves open.

    While words of the question stay open, later rounds ask it again, in case the first passage was the wrong one.
    """

    def act(self, monologues: Sequence[Monologue], temperature: float = 0.0) -> list[Action]:
        return [Action(query=_query(monologue)) for monologue in monologues]


def _query(monologue: Monologue) -> str | None:
    covered = terms_in(monologue.evidence)
    still_open = [word for word in _WORD.findall(monologue.question.text) if not covered.issuperset(terms(word))]
    if len(monologue.rounds) == 1 and (words := [*new_names(monologue), *still_open]):
        return " ".join(dict.fromkeys(words))
    # With nothing left open, one more passage could only mislead the Answerer.
    return monologue.question.text if still_open or not monologue.rounds else None


def new_names(monologue: Monologue) -> list[str]:
    asked, names = frozenset(terms(monologue.question.text)), []
    for passage in monologue.evidence:
        profile = profile_of(passage)
        wanted, known = asked - profile.name.terms, asked | profile.name.terms
        shares = [sentence.share_of(wanted) for sentence in profile.sentences]
        for number in sorted(range(len(shares)), key=lambda n: -shares[n])[:_SENTENCES]:
            words = _WORD.findall(passage.sentences[number])
            names += [word for word in words if word[0].isupper() and not known.issuperset(terms(word))]
    return names
