"""Turns a question's labels into hops: a sub-question in plain English, the passage that answers it, and the answer."""

from dataclasses import dataclass, replace

from imrag.data.profiles import contains_phrase, name_of, profile_of, short_name_of, text_of
from imrag.data.text import terms
from imrag.reasoner.comparisons import dates_in
from imrag.training.supervised.spans import as_shown, places_of
from imrag.types import Labels, Passage


@dataclass(frozen=True)
class Hop:
    question: str
    """`#1` stands for the note on the first hop."""
    passage: Passage
    answer: str


# These are Wikidata's relations, which both MuSiQue and 2WikiMultihopQA use.
_RELATIONS = {
    "award received": "Which award did {} receive?",
    "based on": "What is {} based on?",
    "capital of": "What is {} the capital of?",
    "conflict": "Which conflict was {} part of?",
    "continent": "Which continent is {} on?",
    "contains administrative territorial entity": "Which region does {} contain?",
    "country": "Which country is {} in?",
    "country of citizenship": "What nationality is {}?",
    "country of origin": "Which country is {} from?",
    "date of birth": "When was {} born?",
    "date of death": "When did {} die?",
    "distributed by": "Who distributed {}?",
    "educated at": "Where was {} educated?",
    "followed by": "What followed {}?",
    "follows": "What did {} follow?",
    "founded by": "Who founded {}?",
    "has part": "What is a part of {}?",
    "headquarters location": "Where are the headquarters of {}?",
    "inception": "When was {} founded?",
    "instance of": "What is {}?",
    "applies to jurisdiction": "Where does {} have jurisdiction?",
    "licensed to broadcast to": "Where is {} licensed to broadcast?",
    "located in or next to body of water": "Which body of water is {} next to?",
    "located in the administrative territorial entity": "Where is {} located?",
    "located on terrain feature": "What is {} located on?",
    "location of formation": "Where was {} formed?",
    "lyrics by": "Who wrote the lyrics of {}?",
    "member of": "What is {} a member of?",
    "member of political party": "Which party is {} a member of?",
    "member of sports team": "Which team did {} play for?",
    "mouth of the watercourse": "What does {} flow into?",
    "named after": "What is {} named after?",
    "owned by": "Who owns {}?",
    "part of": "What is {} part of?",
    "place of birth": "Where was {} born?",
    "place of burial": "Where is {} buried?",
    "place of death": "Where did {} die?",
    "publication date": "When was {} released?",
    "shares border with": "What borders {}?",
}
_PEOPLE = (
    "author",
    "cast member",
    "child",
    "composer",
    "creator",
    "director",
    "father",
    "mother",
    "performer",
    "producer",
    "sibling",
    "spouse",
    "writer",
)
_LIFE = ("date of birth", "date of death")


def hops_of(question: str, labels: Labels, first: Passage | None) -> list[Hop]:
    """Where the labels give no order, the hops start from `first`, the gold passage that the question finds."""
    by_id = {passage.id: passage for passage in labels.gold}
    if labels.steps and all(step.passage_id in by_id for step in labels.steps):
        return [Hop(_in_english(step.question), by_id[str(step.passage_id)], step.answer) for step in labels.steps]
    if len(labels.triples) == len(labels.gold):
        return _along_triples(question, labels)
    return _lifetimes(question, labels) or _dated(question, labels) or _along_titles(question, labels, first)


def _about(subject: str, relation: str) -> str:
    asking = "Who" if relation.endswith(_PEOPLE) else "What"
    return (
        _RELATIONS[relation].format(subject) if relation in _RELATIONS else f"{asking} is the {relation} of {subject}?"
    )


def _in_english(step: str) -> str:
    subject, arrow, relation = (part.strip() for part in step.partition(">>"))
    text = _about(subject, relation) if arrow else f"{subject[:1].upper()}{subject[1:].rstrip(' ?.')}?"
    return text.replace(" ,", ",")


def _along_triples(question: str, labels: Labels) -> list[Hop]:
    """Follows each chain to its end, in the order in which the question names their starts."""
    free, passages = list(labels.gold), {}
    for triple in labels.triples:
        subject, value = text_of(triple[0]).terms, text_of(triple[2]).terms
        passages[triple] = max(
            free, key=lambda p: 2 * profile_of(p).name.share_of(subject) + profile_of(p).body.share_of(value)
        )
        free.remove(passages[triple])

    def name(triple: tuple[str, str, str]) -> str:
        return next(
            (text for text in (passages[triple].heading, triple[0]) if contains_phrase(question, text)),
            name_of(passages[triple]),
        )

    starts = [triple for triple in passages if contains_phrase(question, name(triple))]
    waiting, hops = [triple for triple in passages if triple not in starts], []
    for start in sorted(starts, key=lambda triple: text_of(question).phrase.find(text_of(name(triple)).phrase)):
        hops.append(Hop(_about(name(start), start[1]), passages[start], start[2]))
        if waiting:
            following = max(waiting, key=lambda triple: text_of(triple[0]).share_of(text_of(start[2]).terms))
            waiting.remove(following)
            hops.append(Hop(_about(f"#{len(hops)}", following[1]), passages[following], following[2]))
    if len(starts) == 1 and not waiting and contains_phrase(str(hops[-1].passage), labels.answer):
        hops[-1] = replace(hops[-1], answer=labels.answer)
    return [] if waiting else hops


def _in_order_asked(question: str, labels: Labels) -> list[Passage]:
    """Returns the gold passages if the question names them all, and else none."""
    places = {passage: text_of(question).phrase.find(profile_of(passage).name.phrase) for passage in labels.gold}
    return sorted(places, key=places.__getitem__) if min(places.values(), default=-1) >= 0 else []


def _lifetimes(question: str, labels: Labels) -> list[Hop]:
    """One passage gives both of a person's dates, so they are one hop."""
    if not labels.triples or any(relation not in _LIFE for _, relation, _ in labels.triples):
        return []
    hops = []
    for passage in _in_order_asked(question, labels):
        text = passage.text
        places = [place for *_, date in labels.triples for place in places_of(as_shown(date, text) or "", text)[:1]]
        if len(places) < 2:
            return []
        (start, _), (_, end) = sorted(places)[:2]
        hops.append(Hop(f"When did {name_of(passage)} live?", passage, text[start:end]))
    return hops


def _dated(question: str, labels: Labels) -> list[Hop]:
    """Returns the hops of a choice between two things, where the derivations give a date for each."""
    hops = []
    for passage in _in_order_asked(question, labels):
        for title, _, relation, value in labels.derivations:
            verb = next(filter(terms, relation.split()), None)
            if title == passage.title and verb and relation.startswith(("was ", "were ")) and _is_a_date(value):
                hops.append(Hop(f"When was {short_name_of(passage)} {verb}?", passage, value.strip(" .")))
                break
    chooses = any(
        contains_phrase(labels.answer, short_name_of(p)) or contains_phrase(p.heading, labels.answer)
        for p in labels.gold
    )
    return hops if chooses and len(hops) == len(labels.gold) else []


def _is_a_date(text: str) -> bool:
    return len(text.split()) <= 3 and bool(dates_in(text))


def _along_titles(question: str, labels: Labels, first: Passage | None) -> list[Hop]:
    """The question finds the first passage. Each later search adds the last note, or asks what the derivations do."""
    whole = question.strip()

    def leads(passage: Passage, other: Passage) -> bool:
        name = short_name_of(other)
        return other != passage and not contains_phrase(question, name) and as_shown(name, passage.text) is not None

    gold = sorted(labels.gold, key=lambda p: (p != first, not contains_phrase(question, short_name_of(p))))
    hops: list[Hop] = []
    for passage, following in zip(gold, [*gold[1:], None], strict=True):
        if following is not None and leads(passage, following):
            answer = short_name_of(following)
        elif labels.answer.lower() not in ("yes", "no") and contains_phrase(str(passage), labels.answer):
            answer = labels.answer
        else:
            answer = short_name_of(passage)
        if not hops or _in_order_asked(question, labels):
            asked = whole
        else:
            derived = following is None and leads(hops[-1].passage, passage) and _derived(question, labels, passage)
            asking = "when" if _is_a_date(answer) else "what"
            asked = f"#{len(hops)} {derived} {asking}?" if derived else f"#{len(hops)}: {whole}"
        hops.append(Hop(asked, passage, answer))
    return hops


def _derived(question: str, labels: Labels, passage: Passage) -> str | None:
    """Returns how a derivation relates the passage to the answer, if the question's own words suffice for it."""
    asked, name = text_of(question).terms, short_name_of(passage)
    for title, subject, relation, value in labels.derivations:
        about = title == passage.title and contains_phrase(subject, name) and contains_phrase(value, labels.answer)
        if about and terms(relation) and asked.issuperset(terms(relation)):
            return " ".join(relation.split())
    return None
