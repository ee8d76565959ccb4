"""Cues are hand-made features of a candidate. None depends on the scale of a Retriever's scores."""

import math
from collections import Counter
from collections.abc import Sequence

from imrag.data.profiles import Profile, Text, profile_of, text_of
from imrag.data.text import terms
from imrag.protocols import Search
from imrag.types import Hit, Passage

PLAIN = 13
LINK = 18
QUERY = 3
"""These count the cues of each kind. The last two kinds compare titles, and are 0 where links are off."""


def cues(
    search: Search, hits: Sequence[Hit], linked: Sequence[Passage] | None, *, with_query: bool = False
) -> list[list[float]]:
    """Returns a row for each hit, then for each linked passage, which the Retriever did not find."""
    profiles = [profile_of(passage) for passage in [*(hit.passage for hit in hits), *(linked or ())]]
    question, evidence = text_of(search.question.text), [profile_of(passage) for passage in search.evidence]
    still_open = question.terms.difference(*(profile.body.terms for profile in evidence))
    overlaps = [_overlaps(wanted, profiles) for wanted in (question.terms, still_open, text_of(search.query).terms)]
    rows = []
    for place, profile in enumerate(profiles):
        row = [float(not evidence), float(len(evidence) > 1), math.log1p(len(profile.body.terms)) / 4]
        row += _standing(hits, place)
        row += [value for shares in overlaps for value in (shares[place], max(shares) - shares[place])]
        row += [len(still_open) / max(1, len(question.terms))]
        row += [0.0] * LINK if linked is None else _link_cues(profile, question, evidence, profiles)
        if with_query:
            row += [0.0] * QUERY if linked is None else _query_cues(profile, search)
        rows.append(row)
    return rows


def _query_cues(profile: Profile, search: Search) -> list[float]:
    query = text_of(search.query)
    return [float(query.contains(profile.name)), query.share_of(profile.name.terms), profile.name.share_of(query.terms)]


def _standing(hits: Sequence[Hit], place: int) -> list[float]:
    if place >= len(hits):
        return [0.0, 0.0, 0.0]
    spread = hits[0].score - hits[-1].score
    return [1.0, 1 / (place + 1), (hits[place].score - hits[-1].score) / spread if spread > 0 else 1.0]


def _overlaps(wanted: frozenset[str], profiles: Sequence[Profile]) -> list[float]:
    """Returns each candidate's share of the wanted terms. A term that few candidates hold counts for more."""
    counts = Counter(term for profile in profiles for term in profile.body.terms & wanted)
    weights = {term: math.log(1 + len(profiles) / count) for term, count in counts.items()}
    total = math.fsum(weights.values()) or 1.0
    return [math.fsum(weights[term] for term in profile.body.terms & wanted) / total for profile in profiles]


def _introduced_by(sentence: Text, name: Text, question: Text) -> float:
    """Checks if the words before a name are the question's: "directed by" tells the director from the cast."""
    before = sentence.phrase.partition(name.phrase)[0].split()[-3:]
    return float(not question.terms.isdisjoint(terms(" ".join(before))))


def _link_cues(profile: Profile, question: Text, evidence: Sequence[Profile], rivals: Sequence[Profile]) -> list[float]:
    name = profile.name
    others = [other for other in rivals if other.name != name]
    new_terms = name.terms - question.terms
    naming = [sentence for kept in evidence for sentence in kept.sentences if sentence.contains(name)]
    return [
        1.0,
        float(question.contains(name)),
        question.share_of(name.terms),
        math.log1p(len(name.terms)),
        question.share_of(profile.qualifier),
        float(bool(profile.qualifier)),
        max((kept.body.share_of(profile.qualifier) for kept in evidence), default=0.0),
        float(any(other.name == name and other is not profile for other in rivals)),
        # A name inside a longer name is seldom meant.
        float(any(other.name.contains(name) and question.contains(other.name) for other in others)),
        float(any(kept.name.contains(name) for kept in evidence)),
        float(bool(naming)),
        max((sentence.share_of(question.terms) for sentence in naming), default=0.0),
        max((_introduced_by(sentence, name, question) for sentence in naming), default=0.0),
        max((kept.body.share_of(new_terms) for kept in evidence), default=0.0),
        float(any(profile.body.contains(kept.name) for kept in evidence)),
        float(any(question.contains(kept.name) for kept in evidence)),
        # Whether it leads to another candidate, and whether one leads to it.
        float(any(profile.body.contains(other.name) and not name.contains(other.name) for other in others)),
        float(any(other.body.contains(name) and not other.name.contains(name) for other in others[:3])),
    ]
