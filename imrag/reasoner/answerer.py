"""The Answerer: reads a monologue's evidence and gives the answer."""

from collections.abc import Sequence

from imrag.reasoner.prompts import Show, answerer_prompt
from imrag.reasoner.role import Role
from imrag.types import Monologue


class Answerer(Role):
    name = "answerer"

    def render(self, monologue: Monologue, show: Show) -> str:
        return answerer_prompt(monologue, show)

    def answer(self, monologues: Sequence[Monologue]) -> None:
        for monologue, (text, _) in zip(monologues, self.write(monologues), strict=True):
            monologue.answer = text
