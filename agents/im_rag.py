"""IM-RAG (Yang et al., 2024): search in rounds, as an inner monologue, then answer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import NonNegativeFloat, PositiveInt

from imrag.reasoner.actions import Action
from imrag.reasoner.questioner import Policy
from imrag.retrieval.beam import Beam, choose
from imrag.retrieval.rounds import Searcher
from imrag.types import Monologue, Question, StopReason


@dataclass(kw_only=True)
class IMRAG(Searcher):
    questioner: Policy
    max_rounds: PositiveInt = 3
    learned_stopping: bool = True
    writes_first_query: bool = False
    beam: PositiveInt = 1
    beam_margin: NonNegativeFloat = 3.0
    read: PositiveInt | None = None

    def run(self, questions: Sequence[Question]) -> list[Monologue]:
        monologues = self.search(questions) if self.beam == 1 else self._search_with_beam(questions)
        if self.read is not None:
            for monologue in monologues:
                monologue.chosen = choose(monologue, self.read)
        if self.answerer is not None:
            self.answerer.answer(monologues)
        return monologues

    def search(
        self, questions: Sequence[Question], temperature: float = 0.0, cap: int | None = None
    ) -> list[Monologue]:
        monologues = [Monologue(question=question) for question in questions]
        for number in range(min(self.max_rounds, cap or self.max_rounds)):
            self._advance(monologues, number, temperature)
        return (
            self._finish(monologues, temperature)
            if (cap or self.max_rounds) >= self.max_rounds
            else _capped(monologues)
        )

    def _search_with_beam(self, questions: Sequence[Question]) -> list[Monologue]:
        beams = [Beam([Monologue(question=question)], []) for question in questions]
        for number in range(self.max_rounds):
            self._advance([chain for beam in beams for chain in beam.chains], number, 0.0)
            for beam in beams:
                beam.branch(self.beam, self.beam_margin)
        return self._finish([beam.winner() for beam in beams], 0.0)

    def _advance(self, monologues: Sequence[Monologue], number: int, temperature: float) -> None:
        """Each live monologue acts: it plays a round, or it ends."""
        live = [monologue for monologue in monologues if monologue.stop is None]
        if not live:
            return
        if number == 0 and not self.writes_first_query:
            actions = [Action(query=monologue.question.text) for monologue in live]
        else:
            actions = self.questioner.act(live, temperature)
        _take_notes(live, actions)
        going = [(m, action) for m, action in zip(live, actions, strict=True) if not self._ends(m, action)]
        if going:
            self.play_round([m for m, _ in going], [action.query or m.question.text for m, action in going])
        for m, action in going:
            m.rounds[-1] = replace(
                m.rounds[-1], thought=action.thought, transition=action.transition, valid=action.query is not None
            )

    def _ends(self, monologue: Monologue, action: Action) -> bool:
        """With a fixed number of rounds nothing ends the search, and the question stands in for a missing query."""
        if action.query is not None or not self.learned_stopping:
            return False
        monologue.stop = StopReason.ANSWERED if action.valid else StopReason.INVALID_ACTION
        monologue.closing = action.transition
        return True

    def _finish(self, monologues: list[Monologue], temperature: float) -> list[Monologue]:
        """A Questioner that takes notes reads the last passage too, though it may search no more."""
        live = [monologue for monologue in monologues if monologue.stop is None]
        if live and getattr(self.questioner, "takes_notes", False):
            actions = self.questioner.act(live, temperature)
            _take_notes(live, actions)
            for monologue, action in zip(live, actions, strict=True):
                monologue.closing = action.transition
        for monologue in monologues:
            if monologue.rounds and all(round_.rejected for round_ in monologue.rounds) and not monologue.evidence:
                # A guess from the likeliest passages beats one from none.
                monologue.chosen = tuple(passage for round_ in monologue.rounds[:2] for passage in round_.kept)
        return _capped(monologues)


def _take_notes(monologues: Sequence[Monologue], actions: Sequence[Action]) -> None:
    for monologue, action in zip(monologues, actions, strict=True):
        monologue.comparison = action.comparison
        if action.note and monologue.rounds:
            monologue.rounds[-1] = replace(monologue.rounds[-1], note=action.note, followed=action.followed)


def _capped(monologues: list[Monologue]) -> list[Monologue]:
    for monologue in monologues:
        monologue.stop = monologue.stop or StopReason.MAX_ROUNDS
    return monologues
