"""The vocabulary: what an agent is given, and the monologue that it returns."""

import hashlib
import html
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Origin:
    file: str
    """Within the folder that was indexed, with forward slashes."""
    page: int | None = None
    """It counts from 1, and is a PDF's page or a slide's number."""
    also: "tuple[Origin, ...]" = ()
    """The same passage stands in these other files."""

    def to_dict(self) -> dict[str, Any]:
        return {"file": self.file, "page": self.page} | (
            {"also": [o.to_dict() for o in self.also]} if self.also else {}
        )

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Origin":
        also = tuple(map(cls.from_dict, fields.get("also", ())))
        return cls(file=fields["file"], page=fields.get("page"), also=also)

    def __str__(self) -> str:
        return self.file if self.page is None else f"{self.file}, page {self.page}"


@dataclass(frozen=True, kw_only=True)
class Passage:
    title: str
    """As the data gives it, HTML entities included, because scoring compares titles exactly."""
    sentences: tuple[str, ...]
    source: "Passage | None" = None
    """Where a Refiner shortened or rewrote a passage, the passage as the corpus holds it."""
    origin: Origin | None = field(default=None, compare=False)
    """Where the corpus is a folder of documents, the one that it came from."""

    @property
    def whole(self) -> "Passage":
        return self.source or self

    @cached_property
    def id(self) -> str:
        """From the content in the corpus, since one title can have two texts."""
        content = "\n".join((self.title, *self.whole.sentences))
        return hashlib.sha256(content.encode()).hexdigest()[:16]

    @property
    def heading(self) -> str:
        """The title as a person would read it."""
        return html.unescape(self.title)

    @property
    def text(self) -> str:
        return " ".join(" ".join(self.sentences).split())

    def __str__(self) -> str:
        return f"{self.heading}: {self.text}"


@dataclass(frozen=True, kw_only=True)
class Question:
    """All that an agent may know about an example."""

    id: str
    text: str

    def admits(self, passage: Passage) -> bool:
        """A subclass may keep some of the corpus out of this question's searches."""
        return True

    def placed(self, passage: Passage) -> Passage:
        """Returns an admitted passage with the origin that this question should cite."""
        return passage


class Benchmark(StrEnum):
    """Whose scoring rules apply."""

    HOTPOTQA = "hotpotqa"
    TWO_WIKI = "2wiki"
    MUSIQUE = "musique"


@dataclass(frozen=True)
class Step:
    """One single-hop question of a decomposition, in which `#1` stands for the first step's answer."""

    question: str
    answer: str
    passage_id: str | None


@dataclass(frozen=True, kw_only=True)
class Labels:
    answer: str
    supporting_facts: tuple[tuple[str, int], ...]
    gold: tuple[Passage, ...]
    """The gold passages whose text the data holds, which may be fewer than `keys`."""
    aliases: tuple[str, ...] = ()
    """Other answers that count as right."""
    benchmark: Benchmark = Benchmark.HOTPOTQA
    own: bool = False
    """A user's own question is no benchmark's, so its answer is scored without the official rules' blind spots."""
    by_content: bool = False
    """Where one title heads several passages, as in MuSiQue, the title alone does not make a passage gold."""
    numbered: bool = True
    """False where the labels name passages alone, so that the numbers in `supporting_facts` mean nothing."""
    quoted: bool = False
    """Whether `gold` is text as a user gave it, which an index may hold within other passages."""
    steps: tuple[Step, ...] = ()
    """MuSiQue's decomposition of the question."""
    triples: tuple[tuple[str, str, str], ...] = ()
    """2WikiMultihopQA's evidence, each as a subject, a relation and an object."""
    derivations: tuple[tuple[str, str, str, str], ...] = ()
    """R4C's steps towards a HotpotQA answer, each as a passage's title and a triple in a person's words."""

    @property
    def titles(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(title for title, _ in self.supporting_facts))

    def key(self, passage: Passage) -> str:
        """A passage is gold if this is among `keys`."""
        return passage.id if self.by_content else passage.title

    @property
    def keys(self) -> tuple[str, ...]:
        """One for each gold passage."""
        if not self.by_content:
            return self.titles
        held = {passage.title for passage in self.gold}
        return (*(passage.id for passage in self.gold), *(title for title in self.titles if title not in held))


@dataclass(frozen=True, kw_only=True)
class Example:
    question: Question
    paragraphs: tuple[Passage, ...]
    labels: Labels | None = None
    type: str | None = None
    level: str | None = None
    cites_paragraphs: bool = False
    """Whether a supporting fact's number is a place in `paragraphs`, as in MuSiQue, and not a sentence's."""
    benchmark: Benchmark = Benchmark.HOTPOTQA
    """Whose layout its row has. A test split has no labels to tell."""


@dataclass(frozen=True, kw_only=True)
class Reading:
    """What a reader found in a passage, for one query."""

    answer: str
    probability: float = 1.0
    relevance: float = 0.0
    """The log-odds that the passage answers the query."""
    support: tuple[float, ...] = ()
    """The chance that each sentence is needed."""


@dataclass(frozen=True, kw_only=True)
class Hit:
    passage: Passage
    score: float
    reading: Reading | None = None


@dataclass(frozen=True, kw_only=True)
class Transition:
    """One action as the model produced it. The ids reach the loss unchanged, never by way of text."""

    prompt_ids: tuple[int, ...]
    action_ids: tuple[int, ...]
    log_probs: tuple[float, ...] = ()
    entropies: tuple[float, ...] = ()
    values: tuple[float, ...] = ()
    """The value of the state before each token; zeros from a model with no value head."""


NOT_FOUND = "not found"


@dataclass(frozen=True, kw_only=True)
class Round:
    query: str
    candidates: tuple[Hit, ...]
    """In the Refiner's order."""
    kept: tuple[Passage, ...]
    thought: str = ""
    transition: Transition | None = None
    """None where no model wrote the query."""
    valid: bool = True
    note: str = ""
    """In a monologue with notes, the Questioner writes this after it has read what was kept."""
    followed: int | None = None
    """Where set, the note is from the kept passage at this place, and the others are runners-up."""

    @property
    def trail(self) -> tuple[Passage, ...]:
        """The passages that the search goes on from."""
        if self.rejected:
            return ()
        return self.kept if self.followed is None else self.kept[self.followed : self.followed + 1]

    @property
    def rejected(self) -> bool:
        """The note says that the passage did not answer the query, so it is no evidence."""
        return self.note.lower().rstrip(".") == NOT_FOUND

    @property
    def generated(self) -> bool:
        return self.transition is not None and self.valid


class StopReason(StrEnum):
    ANSWERED = "answered"
    MAX_ROUNDS = "max_rounds"
    INVALID_ACTION = "invalid_action"
    PROGRESS = "progress"
    NO_SEARCH = "no_search"


@dataclass(kw_only=True)
class Usage:
    prompt_tokens: int = 0
    generated_tokens: int = 0
    prompts: int = 0
    trimmed_prompts: int = 0

    def add(self, transition: Transition, *, trimmed: bool) -> None:
        self.count(len(transition.prompt_ids), len(transition.action_ids), trimmed=trimmed)

    def count(self, read: int, written: int, *, trimmed: bool) -> None:
        self.prompt_tokens += read
        self.generated_tokens += written
        self.prompts += 1
        self.trimmed_prompts += trimmed


@dataclass(kw_only=True)
class Monologue:
    question: Question
    rounds: list[Round] = field(default_factory=list)
    stop: StopReason | None = None
    """None while the search goes on."""
    closing: Transition | None = None
    """The action that ended the search, if the Questioner ended it."""
    comparison: str | None = None
    """The comparison of its notes that the Questioner asked for as it ended."""
    abandoned: list[Round] = field(default_factory=list)
    """Rounds of the chains that a beam gave up."""
    chosen: tuple[Passage, ...] | None = None
    """Where set, a final choice of evidence, in place of what the rounds kept."""
    answer: str | None = None
    answer_log_prob: float | None = field(default=None, compare=False)
    """An Answerer with a local model gives this."""
    answer_cut: bool = field(default=False, compare=False)
    """The Answerer ran out of tokens."""
    citations: list[tuple[str, int]] | None = None
    """The supporting sentences, each as a title and a number from 0."""
    segments: list[Any] = field(default_factory=list)
    disputes: list[Any] = field(default_factory=list)
    """These two hold dataclasses that a method defines for itself, and are saved field by field."""
    usage: Usage = field(default_factory=Usage)

    @property
    def has_notes(self) -> bool:
        """A round's thought is then the note on the round before."""
        return any(round_.note for round_ in self.rounds)

    @property
    def trail(self) -> list[Passage]:
        return list(dict.fromkeys(passage for round_ in self.rounds for passage in round_.trail))

    @property
    def evidence(self) -> list[Passage]:
        """The trail, and then the runners-up."""
        if self.chosen is not None:
            return list(self.chosen)
        runners_up = [passage for round_ in self.rounds if round_.followed is not None for passage in round_.kept]
        return list(dict.fromkeys([*self.trail, *runners_up]))


@dataclass(frozen=True, kw_only=True)
class Payout:
    """One reward for one monologue, undiscounted: an amount for each round, and one at the end."""

    rounds: tuple[float, ...]
    final: float = 0.0

    @property
    def total(self) -> float:
        return sum(self.rounds) + self.final
