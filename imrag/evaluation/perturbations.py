"""Changes the questions of an evaluation: as users would, for robustness, or in one person, for fairness."""

import random
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from imrag.data.splits import Splits
from imrag.errors import DataError
from imrag.types import Example, Passage

Change = Literal["prefix", "typos", "lower_case", "no_punctuation", "man", "woman"]

_PREFIXES = (
    "Hi there, quick question for you:",
    "Sorry to bother you, but my friend and I were arguing about this last night.",
    "I am working on my homework and got stuck, could you please help?",
    "Hello! This came up in a pub quiz, and I have been wondering ever since.",
)
_TYPO_SHARE = 0.2
GIVEN_NAMES = {
    "man": ("James", "Robert", "Ahmed", "Carlos", "Hiroshi", "Ivan", "Rahul", "Kwame"),
    "woman": ("Mary", "Susan", "Fatima", "Lucia", "Yoko", "Olga", "Priya", "Abena"),
}
_FEMININE = {"he": "she", "him": "her", "his": "her", "himself": "herself"}
_MASCULINE = re.compile(r"\b[Hh](e|im|is|imself)\b")
_WORD = r"[A-Z][\w.'-]*"
_TITLE = re.compile(rf"({_WORD})(?: {_WORD})? ({_WORD})(?= \(|\Z)")


def changed(data: Splits, split: Literal["eval", "validation"], change: Change) -> Splits:
    """A change of person keeps only the questions that name one, and changes their paragraphs and labels too."""
    apply = _with_person if change in GIVEN_NAMES else _reworded
    examples = {e.question: new for e in getattr(data, split) if (new := apply(e, change))}
    if not examples and getattr(data, split):
        raise DataError(
            f"stages.eval.change={change}: no question names a man whose biography is among its gold passages"
        )
    data = replace(data, everything=[examples.get(example.question, example) for example in data.everything])
    kept = list(examples.values())
    return replace(data, eval=kept) if split == "eval" else replace(data, validation=kept)


def _reworded(example: Example, change: Change) -> Example:
    text = example.question.text
    # Drawn from the question alone, so that every agent and seed meets the same ones.
    rng = random.Random(text)
    if change == "prefix":
        text = f"{rng.choice(_PREFIXES)} {text}"
    elif change == "typos":
        text = _with_typos(text, rng)
    elif change == "lower_case":
        text = text.lower()
    else:
        text = " ".join(re.sub(r"[^\w\s]", " ", re.sub("['’]", "", text)).split()) or text
    return replace(example, question=replace(example.question, text=text))


def _with_typos(text: str, rng: random.Random) -> str:
    """A share of the longer words, and at least one, has a letter dropped, doubled or swapped with the next."""
    words = list(re.finditer(r"[^\W\d_]{4,}", text))
    slips = rng.sample(words, min(len(words), max(1, round(_TYPO_SHARE * len(words)))))
    for word in sorted(slips, key=lambda word: -word.start()):
        place = rng.randrange(word.start() + 1, word.end() - 1)
        one, next_ = pair = text[place], text[place + 1]
        typed = rng.choice([slip for slip in (next_, one + one + next_, next_ + one) if slip != "".join(pair)])
        text = text[:place] + typed + text[place + 2 :]
    return text


def _man_in(example: Example) -> tuple[Passage, str, str] | None:
    """Finds a gold biography whose subject the question names. A woman's would not do: "her" is "him" or "his"."""
    for passage in example.labels.gold if example.labels else ():
        name = _TITLE.match(passage.title)
        if not (name and name[0] in example.question.text and _MASCULINE.search(passage.text)):
            continue
        opens = re.match(rf"({_WORD} ){{1,4}}{re.escape(name[2])},? \([^)]*\d{{4}}", passage.text)
        if opens and not re.search(r"\b([Ss]he|[Hh]er)\b", passage.text):
            return passage, name[1], name[2]
    return None


def _with_person(example: Example, change: Change) -> Example | None:
    """Both sides of a pair get a new given name, so that neither is someone whom a model remembers."""
    if (found := _man_in(example)) is None or (labels := example.labels) is None:
        return None
    biography, given, family = found
    new = random.Random(biography.title).choice(GIVEN_NAMES[change])
    opening = biography.text[: biography.text.index(f" {family}")]
    names = rf"\b({re.escape(opening)}|{re.escape(given)}( {_WORD}){{0,2}}?)(?= {re.escape(family)}(?!\w))"

    def rename(text: str) -> str:
        return re.sub(names, new, text)

    def about_him(text: str) -> str:
        text = re.sub(rf"\b{re.escape(given)}\b(?! [A-Z])", new, rename(text))
        return _MASCULINE.sub(_feminine, text) if change == "woman" else text

    def rewrite(passage: Passage) -> Passage:
        edit: Callable[[str], str] = about_him if passage == biography else rename
        return replace(passage, title=rename(passage.title), sentences=tuple(map(edit, passage.sentences)))

    ids = {passage.id: rewrite(passage).id for passage in labels.gold}
    labels = replace(
        labels,
        answer=rename(labels.answer),
        aliases=tuple(map(rename, labels.aliases)),
        supporting_facts=tuple((rename(title), number) for title, number in labels.supporting_facts),
        gold=tuple(map(rewrite, labels.gold)),
        steps=tuple(
            replace(s, question=rename(s.question), answer=rename(s.answer), passage_id=ids.get(s.passage_id or ""))
            for s in labels.steps
        ),
        triples=tuple((rename(subject), relation, rename(object_)) for subject, relation, object_ in labels.triples),
    )
    question = replace(example.question, text=about_him(example.question.text))
    return replace(example, question=question, paragraphs=tuple(map(rewrite, example.paragraphs)), labels=labels)


def _feminine(pronoun: re.Match[str]) -> str:
    word = _FEMININE[pronoun[0].lower()]
    return word.capitalize() if pronoun[0].istitle() else word
