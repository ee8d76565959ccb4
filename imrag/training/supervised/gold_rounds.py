"""The rounds that an agent would play along the labels' hops. They need no trained part, so stages can share them."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from imrag.data.profiles import contains_phrase, short_name_of
from imrag.data.splits import labels_of
from imrag.protocols import Retriever, Search
from imrag.reasoner.actions import filled
from imrag.retrieval.rounds import retrieve
from imrag.training.supervised.hops import Hop, hops_of
from imrag.training.supervised.spans import as_shown
from imrag.types import Example, Hit, Labels, Passage


@dataclass(frozen=True, kw_only=True)
class GoldRound:
    search: Search
    hits: Sequence[Hit]
    hop: Hop
    labels: Labels

    @property
    def note(self) -> str:
        return as_shown(self.hop.answer, str(self.hop.passage)) or self.hop.answer

    @property
    def keys(self) -> Sequence[str]:
        """Any gold passage answers the whole question. Another hop's would get the note that was meant for this one."""
        whole = self.search.question.text.strip() in self.search.query
        return self.labels.keys if whole else [self.labels.key(self.hop.passage)]

    def is_gold(self, passage: Passage) -> bool:
        return self.labels.key(passage) in self.keys

    @property
    def wrong(self) -> list[Passage]:
        """The Retriever's hits that are not gold. One that holds the answer all the same is left out."""
        others = (hit.passage for hit in self.hits if self.labels.key(hit.passage) not in self.labels.keys)
        return [passage for passage in others if not contains_phrase(str(passage), self.hop.answer)]


def gold_rounds(
    example: Example, retriever: Retriever, candidates: int, astray: float = 0.0, seed: int = 0
) -> list[GoldRound]:
    """After a share `astray` of the rounds, the next query is about a wrong passage, as it is after a wrong note."""
    question, (labels,) = example.question, labels_of([example], with_gold_text=True)
    rng = random.Random(f"{seed} {question.id}")
    (found,) = retrieve(retriever, [Search(query=question.text, question=question)], candidates)
    first = next((hit.passage for hit in found if hit.passage in labels.gold), None)
    rounds: list[GoldRound] = []
    notes: list[str] = []
    for hop in hops_of(question.text, labels, first):
        evidence = tuple(round_.hop.passage for round_ in rounds)
        search = Search(query=filled(hop.question, notes), question=question, evidence=evidence)
        (hits,) = retrieve(retriever, [search], candidates)
        round_ = GoldRound(search=search, hits=hits, hop=hop, labels=labels)
        rounds.append(round_)
        notes.append(short_name_of(rng.choice(round_.wrong)) if rng.random() < astray and round_.wrong else round_.note)
    return rounds
