"""A small fictional encyclopedia with multi-hop questions, generated from a seed.

Every question brings entities of its own, so nothing seen in training is asked about at evaluation.
"""

import random
from dataclasses import dataclass

from pydantic import NonNegativeInt, PositiveInt

from imrag.data.splits import Splits, of_types, split
from imrag.types import Example, Labels, Passage, Question, Step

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


@dataclass(frozen=True)
class _Relation:
    section: str
    sentence: str
    asked: str
    """This is how people put it. It shares no word with the page but the name."""
    searchable: str


_TEACHER = _Relation("training", "{} studied under {}.", "Who was the teacher of {}?", "Who did {} study under?")
_TOWN = _Relation("early life", "{} was born in {}.", "What is the home town of {}?", "Where was {} born?")
_INSTRUMENT = _Relation("pastimes", "{} plays the {}.", "What is the instrument of {}?", "What does {} play?")
_RIVER = _Relation("geography", "{} lies on the river {}.", "What flows through {}?", "Which river is {} on?")
_CHAINS = [(*via, *end) for via in ((), (_TEACHER,)) for end in ((_INSTRUMENT,), (_TOWN,), (_TOWN, _RIVER))]
_SEARCHABLE_SHARE = 0.3


class _ChainWriter(_Writer):
    """Its questions take two to four hops, and each subject has several pages.

    A sub-question finds the right page only in that page's words, and most labelled ones use others. Imitation
    therefore teaches the worse wording, and only the reward shows which is better.
    """

    def name(self) -> str:
        return f"{self.word()} {self.word()}"

    def facts(self, *, town: bool) -> dict[_Relation, str]:
        if town:
            return {_RIVER: self.word()}
        return {_TEACHER: self.name(), _TOWN: self.word(), _INSTRUMENT: self.random.choice(_INSTRUMENTS)}

    def example(self, id_: str) -> Example:
        kind, title = self.random.choice(_KINDS), f"The {self.word()} {self.random.choice(_NOUNS)}"
        (did, role, trade), subject = self.random.choice(kind.roles), self.name()
        work = Passage(title=title, sentences=(f"The {kind.noun} {title} was {did} by {subject}.",))
        described = f"the {role} of the {kind.noun} {title}"
        paragraphs, gold, steps = [work], [work], [Step(f"Who was {described}?", subject, work.id)]
        for relation in self.random.choice(_CHAINS):
            facts = self.facts(town=relation is _RIVER)
            pages = {
                r: Passage(title=f"{subject} ({r.section})", sentences=(r.sentence.format(subject, value),))
                for r, value in facts.items()
            }
            main = Passage(title=subject, sentences=(f"{subject} is a {'village' if relation is _RIVER else trade}.",))
            paragraphs += [main, *pages.values()]
            gold.append(pages[relation])
            wording = relation.searchable if self.random.random() < _SEARCHABLE_SHARE else relation.asked
            steps.append(Step(wording.format(f"#{len(steps)}"), facts[relation], pages[relation].id))
            text, subject = relation.asked.format(described), facts[relation]
            described = text[text.find("the ") : -1]
        return Example(
            question=Question(id=id_, text=text),
            paragraphs=tuple(self.random.sample(paragraphs, len(paragraphs))),
            labels=Labels(
                answer=subject, supporting_facts=tuple((p.title, 0) for p in gold), gold=tuple(gold), steps=tuple(steps)
            ),
            type=f"{len(gold)}hop",
            level="hard",
        )


def generate(
    *,
    train_size: PositiveInt = 400,
    eval_size: PositiveInt = 100,
    world_seed: int = 0,
    limit: PositiveInt | None = None,
    train_limit: PositiveInt | None = None,
    validation: NonNegativeInt = 48,
    multihop: bool = False,
    types: list[str] | None = None,
) -> Splits:
    writer = (_ChainWriter if multihop else _Writer)(world_seed)
    splits = split(
        [writer.example(f"train-{number}") for number in range(train_size)],
        [writer.example(f"eval-{number}") for number in range(eval_size)],
        limit=limit,
        train_limit=train_limit,
        validation=validation,
        synthetic=True,
    )
    return of_types(splits, types) if types else splits
