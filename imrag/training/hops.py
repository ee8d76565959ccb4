"""Turns a question's labels into hops: a sub-question in plain English, the passage that answers it, and the answer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from imrag.data.profiles import holds, name_of, profile_of, short_name_of, text_of
from imrag.data.text import terms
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
_PEOPLE = re.compile(
    r"author|cast member|child|composer|creator|director|(fa|mo)ther|performer|producer|sibling|spouse|.*writer"
)
_WHEN, _WHERE = r"\b(when|(what|which) (year|date))\b", r"\b(where|(what|which) (city|town|state|county|country))\b"
_EVENTS = "born|founded|released|established|formed|built|opened|published"
# A question that matches both patterns asks this of its second passage.
_ASKED = (
    (_WHEN, rf"\b({_EVENTS})\b", "When was {name} {word}?"),
    (_WHERE, rf"\b({_EVENTS}|located|based|headquartered)\b", "Where was {name} {word}?"),
    (
        r"\bwhat\b",
        r"\b(population|nationality|capital|occupation|profession|nickname)\b",
        "What is the {word} of {name}?",
    ),
    (r"^who\b", r"^who ([a-z]+ed|wrote)\b", "Who {word} {name}?"),
    (r"", r"^what (?:is|was) the ((?!name)[a-z]+(?: [a-z]+)?) of\b", "What is the {word} of {name}?"),
)
_PERSON, _OPENING = re.compile(r"\b(born|He|She|His|Her)\b|\d{4} ?[–-] ?\w+ \w+,? \d{4}"), 300
_DESCRIPTION = re.compile(r"\b(?:is|was|are|were) ((?:[^\s,.;(]+ ?){1,8})")


def hops_of(question: str, labels: Labels, first: Passage | None) -> list[Hop]:
    """Where the labels give no order, the hops start from `first`, the gold passage that the question finds."""
    by_id = {passage.id: passage for passage in labels.gold}
    if labels.steps and all(step.passage_id in by_id for step in labels.steps):
        return [Hop(_in_english(step.question), by_id[str(step.passage_id)], step.answer) for step in labels.steps]
    if len(labels.triples) == len(labels.gold):
        return _along_triples(question, labels)
    return _along_titles(question, labels, first)


def asked_for(query: str, question: str, labels: Labels) -> list[Passage]:
    """Returns the gold passages of the hops whose sub-questions are most like the query, or all if none is like it."""
    hops = hops_of(question, labels, None) if labels.steps or labels.triples else []
    wanted, answers = text_of(query).terms, [hop.answer for hop in hops]
    asked = [text_of(filled(hop.question, answers)).terms for hop in hops]
    likeness = [len(wanted & own) / max(1, len(wanted | own)) for own in asked]
    if query == question.strip() or not any(likeness):
        return list(labels.gold)
    return [hop.passage for hop, share in zip(hops, likeness, strict=True) if share == max(likeness)]


def filled(sub_question: str, answers: Sequence[str]) -> str:
    """Puts the first answer in place of `#1`, and so on."""
    return re.sub(r"#(\d)", lambda mark: dict(enumerate(answers, 1)).get(int(mark[1]), mark[0]), sub_question)


def _about(subject: str, relation: str) -> str:
    asking = "Who" if _PEOPLE.fullmatch(relation) else "What"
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
            (text for text in (passages[triple].heading, triple[0]) if holds(question, text)), name_of(passages[triple])
        )

    starts = [triple for triple in passages if holds(question, name(triple))]
    waiting, hops = [triple for triple in passages if triple not in starts], []
    for start in sorted(starts, key=lambda triple: text_of(question).phrase.find(text_of(name(triple)).phrase)):
        hops.append(Hop(_about(name(start), start[1]), passages[start], start[2]))
        if waiting:
            following = max(waiting, key=lambda triple: text_of(triple[0]).share_of(text_of(start[2]).terms))
            waiting.remove(following)
            hops.append(Hop(_about(f"#{len(hops)}", following[1]), passages[following], following[2]))
    return [] if waiting else hops


def _along_titles(question: str, labels: Labels, first: Passage | None) -> list[Hop]:
    """The question finds the first passage, and each later one is asked for by its name."""
    gold = sorted(labels.gold, key=lambda p: (p != first, not holds(question, short_name_of(p))))
    hops: list[Hop] = []
    asked = question.strip()
    for passage, following in zip(gold, [*gold[1:], None], strict=True):
        if following is None:
            told = labels.answer.lower() not in ("yes", "no") and holds(str(passage), labels.answer)
            return [*hops, Hop(asked, passage, labels.answer if told else _description(passage))]
        name = short_name_of(following)
        if holds(question, name):
            hops.append(Hop(asked, passage, _description(passage)))
            asked = _who_or_what(name, following)
        elif text_of(passage.text).share_of(text_of(name).terms) > 0.5:
            hops.append(Hop(asked, passage, name))
            answered = holds(name, labels.answer) or not holds(following.text, labels.answer)
            asked = (None if answered else _as_asked(question, f"#{len(hops)}")) or _who_or_what(
                f"#{len(hops)}", following
            )
        else:
            hops.append(Hop(asked, passage, short_name_of(passage)))
            asked = f"Given #{len(hops)}, {question[:1].lower()}{question[1:].strip()}"
    return hops


def _as_asked(question: str, name: str) -> str | None:
    for asking, about, template in _ASKED:
        if re.search(asking, question, re.IGNORECASE) and (word := re.search(about, question, re.IGNORECASE)):
            return template.format(name=name, word=word[1])
    return None


def _who_or_what(name: str, passage: Passage) -> str:
    return f"{'Who' if _PERSON.search(passage.text[:_OPENING]) else 'What'} is {name}?"


def _description(passage: Passage) -> str:
    found = _DESCRIPTION.search("".join(passage.sentences[:1]))
    kept = found[1].split() if found else []
    while kept and not terms(kept[-1]):
        kept.pop()
    return " ".join(kept) or short_name_of(passage)
