"""The Answerer: reads a monologue's evidence and gives the answer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import PositiveInt

from imrag.models.prompts import Show
from imrag.reasoner.prompts import answerer_prompt
from imrag.reasoner.reasoner import TrainableReasoner
from imrag.types import Monologue, Usage


@dataclass(kw_only=True, eq=False)
class Answerer(TrainableReasoner):
    """Answers from the whole passages."""

    name = "answerer"
    max_new_tokens: PositiveInt = 24

    def render(self, monologue: Monologue, show: Show) -> str:
        return answerer_prompt(monologue, show)

    def answer(self, monologues: Sequence[Monologue]) -> None:
        for monologue, reply in zip(monologues, self.generate_briefly([*map(self.request, monologues)]), strict=True):
            monologue.answer, monologue.answer_cut = reply.text, reply.cut
            monologue.answer_log_prob = sum(reply.log_probs) if reply.log_probs else None

    def probabilities(self, answers: Sequence[tuple[Monologue, str]]) -> list[float]:
        """Scores each answer on its monologue's evidence, by the geometric mean of its tokens' probabilities."""
        requests = [replace(self.request(monologue), usage=Usage()) for monologue, _ in answers]
        scored = self.score(requests, [[self.target(text)] for _, text in answers])
        return [float(log_probs.mean().exp()) for (log_probs,) in scored]
