"""A small fictional encyclopedia with two-hop questions, generated from a seed.

Every question brings entities of its own, so nothing seen in training is asked about at evaluation.
"""

import random
from dataclasses import dataclass

from pydantic import NonNegativeInt, PositiveInt

from imrag.data.splits import Splits, split
from imrag.types import Example, Labels, Passage, Question

_STARTS = "b br d dr f g gr h k kl l m n p r s st t tr v z".split()  # noqa: SIM905
_ENDS = "l n r s m t nd rk ld".split()  # noqa: SIM905
_NOUNS = "Garden River Lantern Winter Harbour Mirror Orchard Voyage Tower Letter Bridge Forest".split()  # noqa: SIM905
_INSTRUMENTS = "violin piano flute cello trumpet harp guitar clarinet".split()  # noqa: SIM905


@dataclass(frozen=True)
class _Kind:
    noun: str
    roles: tuple[tuple[str, str, str], tuple[str, str, str]]
    """Two people behind such a work: what each did, what each is called, and each one's trade."""


_KINDS = (
    _Kind("film", (("directed", "director", "film-maker"), ("produced", "producer", "financier"))),
    _Kind("novel", (("written", "author", "writer"), ("illustrated", "illustrator", "painter"))),
    _Kind("opera", (("composed", "composer", "musician"), ("choreographed", "choreographer", "dancer"))),
    _Kind("statue", (("carved", "sculptor", "stonemason"), ("restored", "restorer", "craftsman"))),
)


@dataclass(frozen=True)
class _Person:
    page: Passage
    year: int
    town: str
    instrument: str


class _Writer:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.taken: set[str] = set()

    def word(self) -> str:
        pick = self.random.choice
        while True:
            word = pick(_STARTS) + pick("aeiou") + pick(_STARTS) + pick("aeiou") + pick(_ENDS)
            if word not in self.taken:
                self.taken.add(word)
                return word.capitalize()

    def person(self, trade: str, instrument: str) -> _Person:
        name, town, year = f"{self.word()} {self.word()}", self.word(), self.random.randrange(1900, 1960)
        sentences = (f"{name} is a {trade}, born in {town} in {year}.", f" At home, {name} plays the {instrument}.")
        return _Person(Passage(title=name, sentences=sentences), year, town, instrument)

    def example(self, id_: str) -> Example:
        kind = self.random.choice(_KINDS)
        instruments = self.random.sample(_INSTRUMENTS, 3)
        people = [self.person(trade, instruments.pop()) for _, _, trade in kind.roles]
        # No page names both sides of a comparison, or a search for the two would find that page first.
        stranger = self.person("teacher", instruments.pop())
        credits = [f"{did} by {person.page.title}" for (did, _, _), person in zip(kind.roles, people, strict=True)]
        self.random.shuffle(credits)
        name = self.word()
        title = f"The {name} {self.random.choice(_NOUNS)}"
        opening = f"{title} is a {self.random.randrange(1980, 2020)} {kind.noun}."
        work = Passage(title=title, sentences=(opening, f" It was {credits[0]} and {credits[1]}."))
        # A namesake, which a search with the question alone finds before the person.
        namesake = Passage(
            title=f"{name} Prize",
            sentences=(f"The {name} Prize is given each year in {self.word()}.", f" It is named after a {kind.noun}."),
        )
        comparison = self.random.random() < 0.25
        text, answer, facts = self.comparison([people[0], stranger]) if comparison else self.bridge(kind, work, people)
        paragraphs = [work, namesake, stranger.page, *(person.page for person in people)]
        gold = tuple(page for page in paragraphs if page.title in dict(facts))
        self.random.shuffle(paragraphs)
        return Example(
            question=Question(id=id_, text=text),
            paragraphs=tuple(paragraphs),
            labels=Labels(answer=answer, supporting_facts=facts, gold=gold),
            type="comparison" if comparison else "bridge",
            level="hard",
        )

    def bridge(self, kind: _Kind, work: Passage, people: list[_Person]) -> tuple[str, str, tuple[tuple[str, int], ...]]:
        which = self.random.randrange(2)
        person, who = people[which], f"the {kind.roles[which][1]} of the {kind.noun} {work.title}"
        text, answer, sentence = self.random.choice(
            [
                (f"In which town was {who} born?", person.town, 0),
                (f"In what year was {who} born?", str(person.year), 0),
                (f"Which instrument does {who} play?", person.instrument, 1),
            ]
        )
        return text, answer, ((work.title, 1), (person.page.title, sentence))

    def comparison(self, people: list[_Person]) -> tuple[str, str, tuple[tuple[str, int], ...]]:
        first, second = (person.page.title for person in self.random.sample(people, 2))
        player = self.random.choice(people)
        return f"Who plays the {player.instrument}, {first} or {second}?", player.page.title, ((first, 1), (second, 1))


def generate(
    *,
    train_size: PositiveInt = 400,
    eval_size: PositiveInt = 100,
    world_seed: int = 0,
    limit: PositiveInt | None = None,
    train_limit: PositiveInt | None = None,
    validation: NonNegativeInt = 48,
) -> Splits:
    writer = _Writer(world_seed)
    return split(
        [writer.example(f"train-{number}") for number in range(train_size)],
        [writer.example(f"eval-{number}") for number in range(eval_size)],
        limit=limit,
        train_limit=train_limit,
        validation=validation,
        synthetic=True,
    )
