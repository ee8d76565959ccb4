"""HotpotQA's shortcut, with no model: the best title that the question names, then the best named there or in it."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import PositiveInt

from imrag.index.corpus import Corpus
from imrag.protocols import Retriever, Search
from imrag.reasoner.answerer import Answerer
from imrag.retrieval.rounds import retrieve
from imrag.types import Hit, Monologue, Question, Round, StopReason


@dataclass(kw_only=True)
class TitleLinks:
    """Titles are ranked by the Retriever's score for the question, which is 0 beyond its first `depth` hits."""

    corpus: Corpus
    retriever: Retriever
    answerer: Answerer | None
    max_rounds: PositiveInt = 2
    candidates: PositiveInt = 10
    depth: PositiveInt = 1000

    def run(self, questions: Sequence[Question]) -> list[Monologue]:
        monologues = [Monologue(question=question, stop=StopReason.MAX_ROUNDS) for question in questions]
        rankings = retrieve(self.retriever, [Search(query=q.text, question=q) for q in questions], self.depth)
        for monologue, hits in zip(monologues, rankings, strict=True):
            for _ in range(self.max_rounds):
                monologue.rounds.append(self._round(monologue, hits))
        if self.answerer is not None:
            self.answerer.answer(monologues)
        return monologues

    def _round(self, monologue: Monologue, hits: Sequence[Hit]) -> Round:
        """Where no title is named, the Retriever's own best stands in."""
        search = Search(query=monologue.question.text, question=monologue.question, evidence=tuple(monologue.evidence))
        scores = {hit.passage: hit.score for hit in hits if hit.passage not in search.evidence}
        named = [Hit(passage=p, score=scores.get(p, 0.0)) for p in self.corpus.linked(search, self.depth)]
        found = sorted(named, key=lambda hit: -hit.score) or [hit for hit in hits if hit.passage in scores]
        best = tuple(found[: self.candidates])
        return Round(query=search.query, candidates=best, kept=tuple(hit.passage for hit in best[:1]))
