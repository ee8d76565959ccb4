"""An output with its passages and reflection tokens, as the ids that the generator reads and learns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from imrag.models.language_model import Ids, LanguageModel
from imrag.types import Passage

from .tokens import CLOSE, OPEN, RETRIEVAL, VOCABULARY

_FIRST_SEGMENT = "Copy the sentence of the passage that helps to answer the question.", "Sentence:"


@dataclass(frozen=True, kw_only=True)
class Turn:
    """One segment. Under `[Continue to Use Evidence]` its passage is the one before's."""

    decision: str
    passage: Passage | None = None
    relevance: str | None = None
    text: str = ""
    support: str | None = None


@dataclass(frozen=True, kw_only=True)
class Output:
    """The generator is taught to write this. Without a utility it breaks off after its last turn."""

    question: str
    turns: tuple[Turn, ...]
    utility: str | None
    variant: bool = False
    """A copy of another output up to its last passage, so that only what follows that passage is new."""


class Transcript:
    def __init__(self, model: LanguageModel, *, max_passage_tokens: int, max_new_tokens: int) -> None:
        self._tokenizer, self._prompt_per_segment = model.tokenizer, model.encoder_decoder
        self._max_passage_tokens, self._max_new_tokens = max_passage_tokens, max_new_tokens
        self.ids: dict[str, int] = {token: self._tokenizer.inner.convert_tokens_to_ids(token) for token in VOCABULARY}
        self.paragraph = lru_cache(maxsize=4096)(self._paragraph)

    def prompt(self, question: str, before: Sequence[Turn] = (), now: Turn | None = None) -> Ids:
        """Returns the ids before `now`'s first token or, without `now`, before the first decision."""
        tokenizer = self._tokenizer
        ids = [*tokenizer.bare_opening, *tokenizer.encode(f"### Instruction:\n{question}\n\n### Response:\n")]
        for turn in before:
            # An encoder reads everything anew for each candidate, so it is spared the passages that are done with.
            earlier = self._text(turn) if self._prompt_per_segment else (*self._given(turn), *self._written(turn))
            ids += earlier
        if now is not None:
            ids += self._given(now)
        return (*ids, *tokenizer.bare_closing)

    def recalled(self, turn: Turn) -> str:
        """Returns the text of an earlier segment that a later one may copy from."""
        return turn.text

    def sequences(self, output: Output) -> list[list[Ids]]:
        """Returns ids that are given and ids that are taught, in turn. No passage's text is ever taught."""
        turns, question = output.turns, output.question
        ending = () if output.utility is None else (self.ids[output.utility], self._tokenizer.inner.eos_token_id)
        follows = [*((self.ids[turn.decision],) for turn in turns[1:]), ending]
        taught = [(*self._written(turn), *after) for turn, after in zip(turns, follows, strict=True)]
        opening = [self.prompt(question), (self.ids[turns[0].decision],)]
        if output.variant:
            return [[self.prompt(question, turns[:-1], turns[-1]), taught[-1]]]
        if self._prompt_per_segment:
            return [opening, *([self.prompt(question, turns[:n], turn), taught[n]] for n, turn in enumerate(turns))]
        return [opening + [ids for n, turn in enumerate(turns) for ids in (self._given(turn)[1:], taught[n])]]

    def _given(self, turn: Turn) -> Ids:
        if turn.passage is None or not (turn.decision == RETRIEVAL or self._prompt_per_segment):
            return (self.ids[turn.decision],)
        return (self.ids[turn.decision], self.ids[OPEN], *self.paragraph(turn.passage)[0], self.ids[CLOSE])

    def _written(self, turn: Turn) -> Ids:
        relevance, support = ([self.ids[token]] if token else [] for token in (turn.relevance, turn.support))
        return (*relevance, *self._text(turn), *support)

    def _text(self, turn: Turn) -> Ids:
        return tuple(self._tokenizer.encode_after(CLOSE, turn.text)[: self._max_new_tokens])

    def _paragraph(self, passage: Passage) -> tuple[Ids, bool]:
        """Returns the title and the whole sentences that fit, and whether anything was cut."""
        for count in range(max(1, len(passage.sentences)), 0, -1):
            ids = self._encode(replace(passage, sentences=passage.sentences[:count]))
            if len(ids) <= self._max_passage_tokens:
                return tuple(ids), count < len(passage.sentences)
        return tuple(ids[: self._max_passage_tokens]), True

    def _encode(self, passage: Passage) -> list[int]:
        return self._tokenizer.encode_after(OPEN, f"{passage.heading}\n{passage.text}")


class AnswererTranscript(Transcript):
    """Each segment reads all the passages kept so far, in the Answerer's prompt, which a small model knows already."""

    def __init__(self, model: LanguageModel, *, max_passage_tokens: int, max_new_tokens: int) -> None:
        super().__init__(model, max_passage_tokens=max_passage_tokens, max_new_tokens=max_new_tokens)
        self._prompt_per_segment = True

    def prompt(self, question: str, before: Sequence[Turn] = (), now: Turn | None = None) -> Ids:
        encode = self._tokenizer.encode
        # A small model cannot count passages, so words tell it that the first segment is seldom the answer.
        task, cue = ("Answer the question from the passages.", "Short answer:") if before else _FIRST_SEGMENT
        ids = [*self._tokenizer.bare_opening, *encode(task)]
        for turn in before:
            ids += self._retrieved(turn) if turn.passage else encode(f"\n{turn.text}")
        if now is not None:
            ids += (self.ids[now.decision], *self._retrieved(now))
        return (*ids, *encode(f"\nQuestion: {question}\n{cue}"), *self._tokenizer.bare_closing)

    def recalled(self, turn: Turn) -> str:
        return str(turn.passage or turn.text)

    def _retrieved(self, turn: Turn) -> Ids:
        return self.paragraph(turn.passage)[0] if turn.passage and turn.decision == RETRIEVAL else ()

    def _encode(self, passage: Passage) -> list[int]:
        return self._tokenizer.encode(f"\nPassage: {passage}")
