"""The Answerer: reads a monologue's evidence and gives the answer."""

from collections.abc import Sequence

import torch

from imrag.models.batching import map_by_length
from imrag.models.prompts import Show
from imrag.reasoner.prompts import answerer_prompt
from imrag.reasoner.role import Role
from imrag.types import Monologue, Transition


class Answerer(Role):
    name = "answerer"

    def render(self, monologue: Monologue, show: Show) -> str:
        return answerer_prompt(monologue, show)

    def answer(self, monologues: Sequence[Monologue]) -> None:
        for monologue, (text, written) in zip(monologues, self.write(monologues), strict=True):
            monologue.answer, monologue.answer_log_prob = text, sum(written.log_probs)
            monologue.answer_cut = written.action_ids[-1] not in self.model.end_ids

    @torch.no_grad()
    def probabilities(self, answers: Sequence[tuple[Monologue, str]]) -> list[float]:
        """Scores each answer on its monologue's evidence, by the geometric mean of its tokens' probabilities."""
        asked = [Transition(prompt_ids=self.prompt(m).ids, action_ids=self.target(text)) for m, text in answers]
        distinct = list(dict.fromkeys(asked))
        prompts = [transition.prompt_ids for transition in distinct]
        log_probs = map_by_length(lambda batch: self.model.score(batch).log_probs, distinct, prompts, self.batch_size)
        known = dict(zip(distinct, log_probs, strict=True))
        return [float(known[transition].mean().exp()) for transition in asked]
