"""The rules by which actions change monologues, and IM-RAG's loop over them. No label is known here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import PositiveInt

from imrag.protocols import Action, Policy
from imrag.retrieval.rounds import Searcher
from imrag.types import Monologue, Question, StopReason


@dataclass(kw_only=True)
class SearchLoop(Searcher):
    max_rounds: PositiveInt = 5
    learned_stopping: bool = True
    """With false, every monologue runs to the cap, and the question stands in for a missing query."""
    writes_first_query: bool = True
    """With false, round 1 searches with the question itself."""
    acts_at_cap: bool = True
    """The policy acts once more after the last round, to note what that round found."""

    def search(self, policy: Policy, monologues: list[Monologue], temperature: float = 0.0) -> list[Monologue]:
        """IM-RAG's loop: the policy acts in every unfinished monologue, until none is left."""
        while live := self.unfinished(monologues):
            self.advance(live, policy.act(live, temperature))
        return monologues

    def start(self, questions: Sequence[Question]) -> list[Monologue]:
        monologues = [Monologue(question=question) for question in questions]
        if not self.writes_first_query:
            self.advance(monologues, [Action(query=question.text) for question in questions])
        return monologues

    def unfinished(self, monologues: Sequence[Monologue]) -> list[Monologue]:
        """Returns those that wait for an action."""
        for monologue in monologues:
            if monologue.stop is None and not self.acts_at_cap and len(monologue.rounds) >= self.max_rounds:
                _end(monologue, StopReason.MAX_ROUNDS)
        return [monologue for monologue in monologues if monologue.stop is None]

    def advance(self, monologues: Sequence[Monologue], actions: Sequence[Action]) -> None:
        """Each action leaves its note on the last round, and then plays another or ends the search."""
        going = []
        for monologue, action in zip(monologues, actions, strict=True):
            monologue.comparison = action.comparison
            if action.note and monologue.rounds:
                monologue.rounds[-1] = replace(monologue.rounds[-1], note=action.note, followed=action.followed)
            if reason := self._reason_to_stop(monologue, action):
                monologue.closing, monologue.answer = action.transition, action.answer
                _end(monologue, reason)
            else:
                going.append((monologue, action))
        if going:
            self.play_round([m for m, _ in going], [action.query or m.question.text for m, action in going])
        for m, action in going:
            m.rounds[-1] = replace(
                m.rounds[-1], thought=action.thought, transition=action.transition, valid=action.query is not None
            )

    def answer(self, monologues: Sequence[Monologue]) -> None:
        """The Answerer answers where the policy has not."""
        if self.answerer is not None:
            self.answerer.answer([monologue for monologue in monologues if monologue.answer is None])

    def _reason_to_stop(self, monologue: Monologue, action: Action) -> StopReason | None:
        if len(monologue.rounds) >= self.max_rounds:
            return StopReason.ANSWERED if action.answer else StopReason.MAX_ROUNDS
        if action.query is not None or not self.learned_stopping:
            return None
        return StopReason.ANSWERED if action.valid else StopReason.INVALID_ACTION


def _end(monologue: Monologue, reason: StopReason) -> None:
    monologue.stop = reason
    if monologue.rounds and all(round_.rejected for round_ in monologue.rounds) and not monologue.evidence:
        # A guess from the likeliest passages beats one from none.
        monologue.chosen = tuple(passage for round_ in monologue.rounds[:2] for passage in round_.kept)
