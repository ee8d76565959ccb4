"""An answer as a person gets it, with its citations."""

from dataclasses import asdict, dataclass
from itertools import groupby
from typing import Any

from imrag.types import Monologue, Passage, Round


@dataclass(frozen=True, kw_only=True)
class Citation:
    sentence: str
    title: str
    file: str | None
    page: int | None
    relevance: float | None
    """If the answer was checked, this says from 0 to 1 how relevant the passage is to the question."""
    number: int = 1
    """The sentences of one passage share it."""
    passage: str = ""
    line: int | None = None
    sheet: str | None = None

    @property
    def source(self) -> str:
        places = {"page": self.page, "line": self.line, "sheet": self.sheet}
        return ", ".join([self.file or self.title, *(f"{name} {place}" for name, place in places.items() if place)])


@dataclass(frozen=True, kw_only=True)
class Answer:
    text: str | None
    """This is the Answerer's best guess, even where nothing was found. An agent without one gives None."""
    citations: tuple[Citation, ...]
    support: float | None
    supported: bool | None
    monologue: Monologue
    found: bool = True
    question: str = ""
    """This is as it was typed. The monologue has it as it stands alone."""
    in_sentences: str | None = None
    """A model server words the answer in whole sentences, with the citations' numbers."""
    cut: bool = False
    from_picture: bool = False

    @property
    def unsettled(self) -> str | None:
        """Where nothing was found, this is the question as it stands alone."""
        return None if self.found else self.monologue.question.text

    @property
    def guess(self) -> str | None:
        """Where nothing was found, this is the best guess, if it stands in a cited sentence."""
        return self.text if not self.found and self.support else None

    @property
    def reply(self) -> str:
        """This is what to show a person."""
        if not self.found:
            return f"Not found. The documents did not settle this: {self.unsettled}"
        return (self.in_sentences or self.text or "") + " ... (cut short at answerer.max_new_tokens)" * self.cut

    @property
    def verdict(self) -> str | None:
        if self.from_picture and self.found:
            return "This was read from a picture, and is not checked: see that it is the right picture."
        if self.guess:
            return f"A guess, which they do not confirm: {self.guess}"
        if self.supported is None or not self.found:
            return None
        said = "supports this answer" if self.supported else "does NOT support this answer well"
        return f"The evidence {said} (support {self.support:.2f})."

    def by_number(self) -> list[list[Citation]]:
        return [list(group) for _, group in groupby(self.citations, key=lambda citation: citation.number)]

    def to_dict(self) -> dict[str, Any]:
        """Returns what `imrag ask --json` prints."""
        return {
            "question": self.question or self.monologue.question.text,
            "standalone": self.monologue.question.text,
            "found": self.found,
            "answer": self.text,
            "reply": self.reply,
            "cut": self.cut,
            "unsettled": self.unsettled,
            "guess": self.guess,
            "support": self.support,
            "supported": self.supported,
            "citations": list(map(asdict, self.citations)),
            "rounds": list(map(round_to_dict, self.monologue.rounds)),
            "stop": self.monologue.stop,
        } | ({"from_picture": True} if self.from_picture else {})


def round_to_dict(round_: Round) -> dict[str, Any]:
    kept = [{"text": passage.text, **source_of(passage)} for passage in round_.kept]
    return {"thought": round_.thought, "query": round_.query, "kept": kept} | (
        {"note": round_.note} if round_.note else {}
    )


def source_of(passage: Passage) -> dict[str, Any]:
    origin = passage.whole.origin
    return {"title": passage.heading, "file": origin and origin.file, "page": origin and origin.page}
