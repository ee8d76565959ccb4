"""Plain RAG: search once with the question, and answer from the top passages."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import PositiveInt

from imrag.protocols import Answering, Refiner, Retriever, Search
from imrag.retrieval.rounds import search_round
from imrag.types import Monologue, Question, StopReason


@dataclass(kw_only=True)
class RAG:
    """Searches once, and reads the top `top_k`."""

    retriever: Retriever
    refiner: Refiner
    answerer: Answering | None
    top_k: PositiveInt = 3
    candidates: PositiveInt = 10

    def run(self, questions: Sequence[Question]) -> list[Monologue]:
        searches = [Search(query=question.text, question=question) for question in questions]
        rounds = search_round(self.retriever, self.refiner, searches, candidates=self.candidates, keep=self.top_k)
        monologues = [
            Monologue(question=question, rounds=[round_], stop=StopReason.MAX_ROUNDS)
            for question, round_ in zip(questions, rounds, strict=True)
        ]
        if self.answerer is not None:
            self.answerer.answer(monologues)
        return monologues
