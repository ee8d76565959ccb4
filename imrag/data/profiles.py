"""The words of a passage or a question, worked out once for the many comparisons that cues make."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from imrag.data.text import terms, words
from imrag.types import Passage

_QUALIFIER = re.compile(r"\s*\(.*\)$")


def name_of(passage: Passage) -> str:
    """Returns the title as running text would give it: "Night Train (1959 film)" is called "Night Train"."""
    return _QUALIFIER.sub("", passage.heading)


def short_name_of(passage: Passage) -> str:
    """Also drops what follows a comma: "Stockton, California" is often just "Stockton"."""
    name = name_of(passage)
    head = name.partition(", ")[0]
    return head if head != name and terms(head) else name


@dataclass(frozen=True, kw_only=True)
class Text:
    terms: frozenset[str]
    phrase: str
    """Its words stand between spaces, so that one text is found in another by `in`."""

    def contains(self, other: "Text") -> bool:
        return bool(other.terms) and other.phrase in self.phrase

    def share_of(self, wanted: frozenset[str]) -> float:
        return len(self.terms & wanted) / max(1, len(wanted))


@dataclass(frozen=True, kw_only=True)
class Profile:
    name: Text
    qualifier: frozenset[str]
    """The title's terms besides the name's."""
    sentences: tuple[Text, ...]
    body: Text
    """The title and the sentences."""


def text_of(text: str) -> Text:
    return Text(terms=frozenset(terms(text)), phrase=f" {' '.join(words(text))} ")


def contains_phrase(text: str, phrase: str) -> bool:
    """Matches word for word. Unlike `Text.contains`, a phrase of stop words, such as "no", counts."""
    wanted = text_of(phrase).phrase
    return not wanted.isspace() and wanted in text_of(text).phrase


@lru_cache(maxsize=4096)
def profile_of(passage: Passage) -> Profile:
    name = text_of(short_name_of(passage))
    return Profile(
        name=name,
        qualifier=frozenset(terms(passage.heading)) - name.terms,
        sentences=tuple(map(text_of, passage.sentences)),
        body=text_of(str(passage)),
    )


def terms_in(passages: Iterable[Passage]) -> set[str]:
    return {term for passage in passages for term in profile_of(passage).body.terms}
