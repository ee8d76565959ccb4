"""An Answerer that trusts the notes where they are sure, and otherwise has a larger model read the best sentences."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from pydantic import NonNegativeFloat, PositiveInt
from scipy.special import expit

from imrag.data.profiles import contains_phrase
from imrag.models.prompts import Show
from imrag.reasoner.answerer import Answerer
from imrag.reasoner.chains import chains_of, compared
from imrag.reasoner.citations import is_yes_or_no
from imrag.retrieval.sentences import sentences_of
from imrag.types import Hit, Monologue, Passage

_WORTH_READING, _CITED = 0.02, 0.6


def draft(monologue: Monologue) -> tuple[str, float]:
    """Returns the answer that the notes give, and the chance that its weakest step is right."""
    chains, question = chains_of(monologue), monologue.question.text.strip()
    if not chains:
        return "", 0.0
    rounds = [round_ for chain in chains for round_ in chain]
    hits = [round_.candidates[round_.followed or 0] for round_ in rounds]
    found = min(float(expit(hit.score)) if hit.reading else 0.0 for hit in hits)
    if result := compared(monologue):
        return result, found
    # A note on the whole question is a lead, which may or may not be its answer.
    if monologue.comparison or len(chains) > 1 or (len(rounds) > 1 and question in rounds[-1].query):
        return rounds[-1].note, 0.0
    return rounds[-1].note, found * (hits[-1].reading.probability if hits[-1].reading else 0.0)


class Drafts:
    """Answers from the notes alone. It costs nothing, so PPO can be paid by it."""

    def answer(self, monologues: Sequence[Monologue]) -> None:
        for monologue in monologues:
            monologue.answer = draft(monologue)[0]


@dataclass(kw_only=True, eq=False)
class CascadeAnswerer(Answerer):
    """Answers from the notes where they are sure. Otherwise the model reads the sentences that the reader chose."""

    model: str = "google/flan-t5-large"
    max_prompt_tokens: PositiveInt = 640
    batch_size: PositiveInt = 32
    passage_words: PositiveInt = 240
    trust: NonNegativeFloat = 0.4
    """A draft with this chance stands. With 2, the model always reads."""
    order_dates: bool = True
    """false leaves comparisons of dates to the model."""

    def passages(self, monologue: Monologue) -> list[Passage]:
        """Returns the sentences that the reader finds likeliest to be needed, within their passages."""
        chances = _chances(monologue)
        ranked = sorted(chances, key=lambda place: -chances[place])
        ranked[1:] = [place for place in ranked[1:] if chances[place] >= _WORTH_READING]
        sizes = accumulate(len(sentences_of(passage)[number].split()) for passage, number in ranked)
        chosen = {
            *ranked[:1],
            *(place for place, size in zip(ranked, sizes, strict=True) if size <= self.passage_words),
        }
        return [
            replace(p, sentences=tuple(s for n, s in enumerate(sentences_of(p)) if (p, n) in chosen), source=p.whole)
            for p in dict.fromkeys(place[0] for place in chances if place in chosen)
        ]

    def render(self, monologue: Monologue, show: Show) -> str:
        question = monologue.question.text.strip()
        notes = [
            f"Note: {r.query} {r.note}" for chain in chains_of(monologue) for r in chain if question not in r.query
        ]
        lines = [*map(show, self.passages(monologue)), *notes, f"Now answer this question: {question}"]
        return "Article: " + "\n".join(lines)

    def answer(self, monologues: Sequence[Monologue]) -> None:
        unsure = []
        for monologue in monologues:
            compares = self.order_dates or monologue.comparison == "same"
            monologue.answer, chance = draft(monologue if compares else replace(monologue, comparison=None))
            if monologue.answer and chance >= self.trust:
                monologue.answer_log_prob, monologue.chosen = math.log(max(chance, 1e-9)), tuple(monologue.trail)
            else:
                unsure.append(monologue)
        super().answer(unsure)
        for monologue in unsure:
            monologue.chosen = tuple(passage.whole for passage in self.passages(monologue))
        for monologue in monologues:
            monologue.citations = _citations(monologue)


def _chances(monologue: Monologue) -> dict[tuple[Passage, int], float]:
    """Returns the chance that each sentence of the evidence is needed, in the evidence's order."""
    chances = {(p, n): 0.0 for p in monologue.evidence for n in range(len(sentences_of(p)))}
    rankings = [round_.candidates for round_ in (*monologue.rounds, *monologue.abandoned)]
    ranked = {hit.passage for hits in rankings for hit in hits}
    # An agent may hand over passages that no search ranked.
    rankings += [(Hit(passage=passage, score=0.0),) for passage in monologue.evidence if passage not in ranked]
    for hits in rankings:
        for hit in (hit for hit in hits if (hit.passage, 0) in chances):
            # Some passage of each round is needed, however low they all score.
            standing = max(float(expit(hit.score)), math.exp(min(0.0, hit.score - hits[0].score)))
            for number, support in enumerate(_support(hit)):
                chances[hit.passage, number] = max(chances[hit.passage, number], standing * support)
    return chances


def _support(hit: Hit) -> Sequence[float]:
    """Of a passage that no reader has read, the first sentences are the likeliest."""
    return hit.reading.support if hit.reading else [0.3 / n for n in range(1, len(sentences_of(hit.passage)) + 1)]


def _citations(monologue: Monologue) -> list[tuple[str, int]] | None:
    """Cites the likeliest sentences of each passage of the trail, and one that holds the answer.

    Returns None, which leaves them to a rule, where a title and a number would not name one sentence.
    """
    chances, trail = _chances(monologue), monologue.trail
    best = {passage: chance for (passage, _), chance in sorted(chances.items(), key=lambda item: item[1])}
    cited = [(p, n) for (p, n), chance in chances.items() if p in trail and chance >= min(_CITED, best[p])]
    answer = "" if is_yes_or_no(monologue.answer) else monologue.answer or ""
    if holding := [(p, n) for p, n in chances if contains_phrase(sentences_of(p)[n], answer)]:
        cited.append(max(holding, key=lambda place: (place[0] in trail, chances[place])))
    titled = {passage.title: passage for passage in reversed(monologue.evidence)}
    if any(p.source or p.origin or titled[p.title] != p for p, _ in cited):
        return None
    return list(dict.fromkeys((p.title, min(n, len(p.sentences) - 1)) for p, n in cited))
