"""IRCoT (Trivedi et al., 2023): a frozen model reasons a sentence at a time, and each sentence is the next query."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import PositiveInt

from imrag.protocols import Action, Policy
from imrag.retrieval.rounds import Searcher
from imrag.types import Monologue, Question, StopReason


@dataclass(kw_only=True)
class IRCoT(Searcher):
    """Searches with each sentence of a chain of thought. `min_rounds` keeps a small model from stopping too soon."""

    reasoner: Policy
    max_rounds: PositiveInt = 2
    min_rounds: PositiveInt = 2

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
            live = [monologue for monologue, _ in going]
            self.play_round(live, [action.query or monologue.question.text for monologue, action in going])
            for monologue, action in going:
                written = action.transition if action.query else None
                monologue.rounds[-1] = replace(monologue.rounds[-1], thought=action.thought, transition=written)
        if self.answerer is not None:
            self.answerer.answer(monologues)
        return monologues
