"""IRCoT (Trivedi et al., 2023): a frozen model reasons a sentence at a time, and each sentence is the next query."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import PositiveInt

from imrag.protocols import Refiner, Retriever
from imrag.reasoner.actions import Action
from imrag.reasoner.answerer import Answerer
from imrag.reasoner.questioner import Policy
from imrag.retrieval.rounds import next_search, search_round
from imrag.types import Monologue, Question, StopReason


@dataclass(kw_only=True)
class IRCoT:
    """A small model concludes too soon, so before `min_rounds` the question stands in for its missing query."""

    reasoner: Policy
    retriever: Retriever
    refiner: Refiner
    answerer: Answerer | None
    max_rounds: PositiveInt = 2
    min_rounds: PositiveInt = 2
    candidates: PositiveInt = 10
    keep: PositiveInt = 1

    def run(self, questions: Sequence[Question]) -> list[Monologue]:
        monologues = [Monologue(question=question, stop=StopReason.MAX_ROUNDS) for question in questions]
        live = monologues
        for number in range(self.max_rounds):
            actions = self.reasoner.act(live) if number else [Action() for _ in live]
            going = []
            for monologue, action in zip(live, actions, strict=True):
                if action.query is not None or number < self.min_rounds:
                    going.append((monologue, action))
                else:
                    monologue.stop = StopReason.ANSWERED
            if not going:
                break
            self._search(going)
            live = [monologue for monologue, _ in going]
        if self.answerer is not None:
            self.answerer.answer(monologues)
        return monologues

    def _search(self, going: Sequence[tuple[Monologue, Action]]) -> None:
        searches = [next_search(m.question, action.query or m.question.text, m.evidence) for m, action in going]
        rounds = search_round(self.retriever, self.refiner, searches, candidates=self.candidates, keep=self.keep)
        for (monologue, action), round_ in zip(going, rounds, strict=True):
            written = action.transition if action.query else None
            monologue.rounds.append(replace(round_, thought=action.thought, transition=written))
