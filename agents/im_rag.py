"""IM-RAG (Yang et al., 2024): search in rounds, as an inner monologue, then answer."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import NonNegativeFloat, PositiveInt

from imrag.protocols import Policy
from imrag.retrieval.beam import Beam, choose
from imrag.retrieval.search_loop import SearchLoop
from imrag.types import Monologue, Question


@dataclass(kw_only=True)
class IMRAG(SearchLoop):
    """The Questioner searches in rounds, and the Answerer reads what it found."""

    questioner: Policy
    beam: PositiveInt = 1
    """Chains that may each go on from another passage. Training never uses them."""
    beam_margin: NonNegativeFloat = 3.0
    read: PositiveInt | None = None
    """The Answerer reads this many of the best-scoring passages."""

    def run(self, questions: Sequence[Question]) -> list[Monologue]:
        monologues = self.start(questions)
        if self.beam > 1:
            monologues = self._best_chains(monologues)
        self.search(self.questioner, monologues)
        if self.read is not None:
            for monologue in monologues:
                monologue.chosen = choose(monologue, self.read)
        self.answer(monologues)
        return monologues

    def _best_chains(self, monologues: Sequence[Monologue]) -> list[Monologue]:
        beams = [Beam([monologue], []) for monologue in monologues]
        for number in range(self.max_rounds):
            chains = [chain for beam in beams for chain in beam.chains if len(chain.rounds) == number]
            if live := self.unfinished(chains):
                self.advance(live, self.questioner.act(live))
            for beam in beams:
                beam.branch(self.beam, self.beam_margin)
        return [beam.winner() for beam in beams]
