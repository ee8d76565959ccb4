"""Fits a prompt to a budget by trimming its passages."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from imrag.models.tokenizer import Tokenizer
from imrag.types import Passage, Usage

Show = Callable[[Passage], str]


@dataclass(frozen=True)
class Request:
    """A prompt, before it is fitted to a budget."""

    render: Callable[[Show], str]
    passages: Sequence[Passage] = ()
    """The passages that it shows, which may be trimmed."""
    usage: Usage = field(default_factory=Usage)
    """Where its tokens are counted."""
    name: str = "a prompt"
    """What an error calls it."""


@dataclass(frozen=True, kw_only=True)
class Prompt:
    text: str
    ids: tuple[int, ...]
    trimmed: bool
    shown: tuple[str, ...] = ()
    """This holds each passage as it stands in the text."""

    def passage_marks(self, tokenizer: Tokenizer) -> list[bool]:
        """Marks the ids that belong to a passage."""
        marks, end = [False] * len(self.ids), 0
        for passage in self.shown:
            start = self.text.index(passage, end)
            end = start + len(passage)
            first, last = (self._ids_before(cut, tokenizer) for cut in (start, end))
            marks[first:last] = [True] * (last - first)
        return marks

    def _ids_before(self, cut: int, tokenizer: Tokenizer) -> int:
        head = (*tokenizer.opening, *tokenizer.encode(self.text[:cut]))
        return next((place for place, id_ in enumerate(head) if self.ids[place : place + 1] != (id_,)), len(head))


def shorten(passage: Passage, letters: int) -> str:
    """Returns the title, and the whole sentences that fit. A first sentence that does not fit is cut between words."""
    kept: list[str] = []
    for sentence in passage.sentences:
        words = sentence.split()
        if len(" ".join(kept + words)) > letters:
            kept = kept or " ".join(words)[: letters + 1].split(" ")[:-1]
            break
        kept += words
    return f"{passage.heading}: {' '.join(kept)}"


def fit(render: Callable[[Show], str], passages: Sequence[Passage], tokenizer: Tokenizer, budget: int) -> Prompt:
    """Trim the longest passages until the prompt fits. The question, titles and delimiters are never cut."""
    text = render(str)
    ids = tokenizer.prompt(text)
    if len(ids) <= budget or not passages:
        return Prompt(text=text, ids=ids, trimmed=False, shown=tuple(map(str, passages)))

    show = trimming(render, passages, lambda text: len(tokenizer.prompt(text)), budget)
    text = render(show)
    return Prompt(text=text, ids=tokenizer.prompt(text), trimmed=True, shown=tuple(map(show, passages)))


def trimming(
    render: Callable[[Show], str], passages: Sequence[Passage], size: Callable[[str], int], budget: int
) -> Show:
    """Shows as much of each passage as keeps the prompt's `size` within the budget."""
    allowances = range(0, max(len(passage.text) for passage in passages) + 1, 16)
    fitting = bisect_right(allowances, budget, key=lambda letters: size(render(partial(shorten, letters=letters))))
    return partial(shorten, letters=allowances[max(0, fitting - 1)])


def fit_characters(request: Request, characters: int) -> tuple[str, bool]:
    """Returns the prompt within a budget of characters, and whether its passages were trimmed."""
    render, passages = request.render, request.passages
    trimmed = bool(passages) and len(render(str)) > characters
    return render(trimming(render, passages, len, characters) if trimmed else str), trimmed
