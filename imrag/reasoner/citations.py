"""The supporting sentences of an answer, by a rule that needs no model."""

from collections.abc import Sequence, Set

from imrag.data.profiles import Text, profile_of, text_of
from imrag.data.text import content_terms
from imrag.types import Monologue, Passage

_ALWAYS_CITED = 2


def cite(monologue: Monologue) -> list[tuple[str, int]]:
    """Names the sentences as HotpotQA does, by title and number."""
    if monologue.citations is not None:
        return monologue.citations
    return list(dict.fromkeys((passage.title, number) for passage, number in _by_rule(monologue)))


def cited_sentences(monologue: Monologue) -> list[tuple[Passage, int]]:
    """Gives each sentence's passage as the corpus holds it, since a document's passages share a title."""
    if monologue.citations is None:
        return list(dict.fromkeys(_by_rule(monologue)))
    titled = {passage.title: passage.whole for passage in reversed(monologue.evidence)}
    return [(titled[t], n) for t, n in monologue.citations if t in titled and 0 <= n < len(titled[t].sentences)]


def needed_sentences(monologue: Monologue) -> list[tuple[Passage, int]]:
    """Returns the fewest that a person needs: the answer's, each note's, and those that settle more of the question."""
    if monologue.citations is not None:
        return cited_sentences(monologue)
    shown = {(p.whole, n): text for p in monologue.evidence for n, text in _shown(p).items()}
    wanted = content_terms(monologue.question.text)
    has = {(p, n): text.terms | profile_of(p).name.terms for (p, n), text in shown.items()}
    claims = [(r.note, [p.whole for p in r.kept]) for r in monologue.rounds if r.note and not r.rejected]
    if not is_yes_or_no(monologue.answer):
        claims.append((monologue.answer or "", [p.whole for p in monologue.evidence]))
    needed: set[tuple[Passage, int]] = set()
    for said, passages in claims:
        holding = [place for place in shown if place[0] in passages and stands_in(said, has[place], wanted)]
        holding = [place for place in holding if shown[place].contains(text_of(said))] or holding
        # Words alone do not tell "/boot" from "boot".
        holding = [(p, n) for p, n in holding if said.lower() in p.sentences[n].lower()] or holding
        if holding and needed.isdisjoint(holding):
            needed.add(max(holding, key=lambda place: len(has[place] & wanted)))
    while True:
        still_open, cited = wanted.difference(*(has[place] for place in needed)), {passage for passage, _ in needed}
        gains = {place: len(has[place] & still_open) for place in shown}
        # One word in common is often chance, unless it is all that a passage is cited for.
        useful = [place for place in shown if gains[place] > (place[0] in cited)]
        if not useful:
            return [place for place in shown if place in needed]
        needed.add(max(useful, key=gains.__getitem__))


def stands_in(answer: str, source: Set[str], question: Set[str]) -> bool:
    """Compares terms, so that an answer may reorder its source's words, and repeat the question's."""
    given = text_of(answer).terms
    return bool(given & source) and given <= {*source, *question}


def is_yes_or_no(answer: str | None) -> bool:
    return (answer or "").strip(" .").lower() in ("yes", "no")


def _by_rule(monologue: Monologue) -> list[tuple[Passage, int]]:
    """Cites the sentences that hold the answer, name another passage, or best match the question.

    Passages after the first two are mostly spares, and are cited only for the first two reasons.
    """
    given = text_of("" if is_yes_or_no(monologue.answer) else monologue.answer or "")
    question, evidence = text_of(monologue.question.text), monologue.evidence
    cited: list[tuple[Passage, int]] = []
    for place, passage in enumerate(evidence):
        name, sentences = profile_of(passage).name, _shown(passage)
        others = [profile_of(other).name for other in evidence if not name.contains(profile_of(other).name)]
        numbers = {_first_with(sentences, [given]), _first_with(sentences, others)} - {None}
        if place < _ALWAYS_CITED and sentences:
            shares = {number: text.share_of(question.terms - name.terms) for number, text in sentences.items()}
            if not numbers or any(shares.values()):
                numbers.add(max(shares, key=shares.__getitem__))
        cited += [(passage.whole, number) for number in sentences if number in numbers]
    return cited


def _shown(passage: Passage) -> dict[int, Text]:
    """Numbers, as the corpus does, the sentences that the Answerer read, or all of a rewritten passage's."""
    whole = passage.whole
    written = {n: text for n, text in enumerate(profile_of(whole).sentences) if whole.sentences[n].strip()}
    return {n: text for n, text in written.items() if whole.sentences[n] in passage.sentences} or written


def _first_with(sentences: dict[int, Text], phrases: Sequence[Text]) -> int | None:
    return next((number for number, text in sentences.items() if any(map(text.contains, phrases))), None)
