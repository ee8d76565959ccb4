"""A Questioner that needs no training: it follows the names that the evidence brings up."""

import re
from collections.abc import Sequence

from imrag.profiles import profile_of
from imrag.reasoner.actions import Action
from imrag.text import terms
from imrag.types import Monologue

_WORD = re.compile(r"\w+(?:[-']\w+)*")
_SENTENCES = 2


class Leads:
    """The second query is the new names in the first passage, and what of the question that passage leaves open.

    Later rounds ask the question again, in case the first passage was the wrong one.
    """

    def act(self, monologues: Sequence[Monologue], temperature: float = 0.0) -> list[Action]:
        return [Action(query=(len(m.rounds) == 1 and _lead(m)) or m.question.text) for m in monologues]


def _lead(monologue: Monologue) -> str:
    question = monologue.question.text
    asked, names = frozenset(terms(question)), []
    covered: set[str] = set()
    for passage in monologue.evidence:
        profile = profile_of(passage)
        covered |= profile.body.terms
        wanted, known = asked - profile.name.terms, asked | profile.name.terms
        shares = [sentence.share_of(wanted) for sentence in profile.sentences]
        for number in sorted(range(len(shares)), key=lambda n: -shares[n])[:_SENTENCES]:
            words = _WORD.findall(passage.sentences[number])
            names += [word for word in words if word[0].isupper() and not known.issuperset(terms(word))]
    still_open = [word for word in _WORD.findall(question) if not covered.issuperset(terms(word))]
    return " ".join(dict.fromkeys([*names, *still_open]))
