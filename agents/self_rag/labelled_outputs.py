"""Outputs whose passages and reflection tokens follow from a data set's own labels, with no critic between."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace

from imrag.data.hard_negatives import offers
from imrag.data.profiles import contains_phrase
from imrag.protocols import Retriever
from imrag.types import Passage

from .outlines import Outline
from .paths import search_after
from .tokens import FULLY, IRRELEVANT, ISUSE, PARTIALLY, RELEVANT, RETRIEVAL, UNSUPPORTED
from .transcript import Output, Turn


@dataclass(frozen=True, kw_only=True)
class LabelAnnotator:
    retriever: Retriever
    depth: int
    negatives: int
    seed: int

    def annotate(self, outline: Outline) -> Iterator[Output]:
        """Yields an output that reads every gold passage before it answers, and then its variants."""
        rng = random.Random(f"{self.seed} {outline.question.id}")
        hops = tuple(replace(hop, relevance=RELEVANT, support=FULLY) for hop in outline.hops)
        answer = replace(hops[-1], text=outline.labels.answer)
        yield Output(question=outline.question.text, turns=(*hops[:-1], answer), utility=ISUSE.tokens[-1])
        for count in range(len(hops)):
            yield from self._variants(outline, hops[:count], self.negatives, rng)
        # Beside a whole sentence ISREL has little of the loss, while the negatives have nothing else to teach.
        for count, hop in enumerate(hops[:-1]):
            yield _variant(outline, hops[:count], hop.passage)
        # The beam may begin with any gold passage that the first search offers.
        offered = [outline.labels.key(passage) for passage in self._hits(outline, ())]
        for first in (hop for hop in hops[1:] if hop.passage and outline.labels.key(hop.passage) in offered):
            order = (first, *(hop for hop in hops if hop is not first))
            yield from (_variant(outline, order[:count], hop.passage) for count, hop in enumerate(order))
            yield from self._variants(outline, order[:-1], 1, rng)

    def _hits(self, outline: Outline, before: tuple[Turn, ...]) -> list[Passage]:
        return [hit.passage for hit in self.retriever.retrieve([search_after(outline.question, before)], self.depth)[0]]

    def _variants(self, outline: Outline, before: tuple[Turn, ...], count: int, rng: random.Random) -> list[Output]:
        """Goes on with hard negatives, drawn from the hits that the agent would get there."""
        wrong = [p for p in self._hits(outline, before) if outline.labels.key(p) not in outline.labels.keys]
        return [_variant(outline, before, passage) for passage in rng.sample(wrong, min(count, len(wrong)))]


def _variant(outline: Outline, before: tuple[Turn, ...], passage: Passage | None) -> Output:
    """It stops after ISREL, unless it is the last segment and the answer can be given without invention."""
    labels = outline.labels
    gold = passage is not None and labels.key(passage) in labels.keys
    turn = Turn(decision=RETRIEVAL, passage=passage, relevance=RELEVANT if gold else IRRELEVANT)
    if len(before) + 1 == len(outline.hops):
        if gold or offers(outline.question, labels.answer):
            turn = replace(turn, text=labels.answer, support=FULLY if gold else UNSUPPORTED)
        elif any(contains_phrase(str(read.passage), labels.answer) for read in (*before, turn)):
            turn = replace(turn, text=labels.answer, support=PARTIALLY)
    utility = ISUSE.tokens[-1] if turn.text else None
    return Output(question=outline.question.text, turns=(*before, turn), utility=utility, variant=True)
