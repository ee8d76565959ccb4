"""Rewrites a follow-up so that it stands alone, by a rule for English."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from imrag.data.profiles import profile_of
from imrag.data.text import content_terms, terms
from imrag.reasoner.citations import is_yes_or_no
from imrag.types import Passage

Finder = Callable[[str], Sequence[Passage]]
"""Returns a query's best passages, whose titles tell what the documents are about."""

_OPENER = re.compile(r"\A(and|so|also|but|then|ok(ay)?)\b[ ,]*", re.IGNORECASE)
_PRONOUN = re.compile(
    r"\b(?:(?P<owner>its|their|his|her(?= \w))|(?P<place>(?<!is )(?<!are )there)"
    r"|it(?! takes?\b| possible\b| true\b)|they|them|he|she|him|her|(?:this|that) one)\b",
    re.IGNORECASE,
)
_PERSON = re.compile(r"he|she|him|his|her", re.IGNORECASE)
_ELLIPSIS = re.compile(r"(?:(?:and )?(?:what|how) about|and) (?!wh|how\b)(\S+(?: \S+){0,3}?)[ ?]*", re.IGNORECASE)
_CAPITALISED = re.compile(r"(?<= )[A-Z][\w.+-]*[\w+](?: [A-Z0-9][\w.+-]*)*")
_ROLE = r"\bthe (?!number|order|colou?r|gender)(\w+(er|or|ist)|head|chief|chair|captain|president) of "
_LONGEST_NAME = 5


@dataclass(frozen=True)
class Turn:
    question: str
    answer: str


def standalone(question: str, history: Sequence[Turn], find: Finder) -> str:
    """Each earlier question is rewritten first, so that a subject is carried along."""
    last = None
    for turn in history:
        last = Turn(turn.question if last is None else _rewritten(turn.question, last, find), turn.answer)
    return question if last is None else _rewritten(question, last, find)


def _rewritten(question: str, last: Turn, find: Finder) -> str:
    bare = _OPENER.sub("", question)
    pronoun = _PRONOUN.search(bare)
    if not pronoun and (other := _ELLIPSIS.fullmatch(question)) and (subject := _subject(last.question, find)):
        return last.question.replace(subject, other[1].rstrip("?"), 1)
    # After a name, a pronoun means that name.
    if not pronoun or _CAPITALISED.search(bare[: pronoun.start()]):
        return question
    if _means_the_answer(pronoun, last, find):
        name = last.answer
    else:
        name = _subject(last.question, find)
        # After "the leader of the Skua", "he" is the leader.
        if (
            name
            and _PERSON.fullmatch(pronoun[0])
            and (role := re.search(f"{_ROLE}.*?{re.escape(name)}", last.question))
        ):
            name = role[0]
    if not name:
        return f"{bare} ({last.question})"
    name = f"{name}'s" if pronoun["owner"] else f"in {name}" if pronoun["place"] else name
    whole = bare[: pronoun.start()] + name + bare[pronoun.end() :]
    return whole[0].upper() + whole[1:]


def _means_the_answer(pronoun: re.Match[str], last: Turn, find: Finder) -> bool:
    """A thing is meant only if some document is about it. Otherwise the talk is still of the last subject."""
    if not 0 < len(last.answer.split()) <= _LONGEST_NAME or is_yes_or_no(last.answer):
        return False
    asks_who = bool(re.search(r"\bwhom?\b", last.question, re.IGNORECASE))
    if _PERSON.fullmatch(pronoun[0]):
        return asks_who
    if pronoun["place"]:
        return True
    named = set(terms(last.answer))
    titles = [profile_of(passage).name.terms for passage in find(last.answer)]
    return not asks_who and any(title and title <= named for title in titles)


def _subject(question: str, find: Finder) -> str:
    """Returns the name that a document's title holds, or else the question's last name."""
    titled = {term for passage in find(question) for term in profile_of(passage).name.terms}
    names = [name.rstrip(".") for name in _CAPITALISED.findall(question)]
    words = [word.removesuffix("'s") for word in re.findall(r"\w[\w.+'-]*\w", question)]
    known = [name for name in names if content_terms(name) & titled]
    known += [word for word in words if content_terms(word) and content_terms(word) <= titled]
    return next(iter(known or names[-1:]), "")
