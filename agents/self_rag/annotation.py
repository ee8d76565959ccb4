"""The critic turns plain sentences into outputs with passages and reflection tokens. It sees no label but them."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from imrag.protocols import Retriever
from imrag.types import Passage, Question

from .critic import Case, Critic
from .paths import search_after
from .tokens import CONTINUE, FULLY, ISREL, ISSUP, ISUSE, NO_RETRIEVAL, RELEVANT, RETRIEVAL, RETRIEVE, Group
from .transcript import Output, Turn


@dataclass(kw_only=True)
class Draft:
    question: Question
    sentences: Sequence[str]
    turns: list[Turn] = field(default_factory=list)
    variants: list[tuple[Turn, ...]] = field(default_factory=list)

    @property
    def sentence(self) -> str:
        """Returns the one that is being annotated."""
        return self.sentences[len(self.turns)]

    def case(self, group: Group, passage: Passage | None = None) -> Case:
        return Case(
            group=group,
            question=self.question.text,
            known=() if group is ISSUP else tuple(turn.text for turn in self.turns),
            sentence="" if group is ISREL else self.sentence,
            passage=passage,
        )


@dataclass(frozen=True, kw_only=True)
class Annotator:
    critic: Critic
    retriever: Retriever
    depth: int
    variant_depth: int
    seed: int

    def annotate(self, drafts: Sequence[Draft]) -> list[Output]:
        finals = [
            Case(group=ISUSE, question=d.question.text, known=tuple(d.sentences[:-1]), sentence=d.sentences[-1])
            for d in drafts
        ]
        while live := [draft for draft in drafts if len(draft.turns) < len(draft.sentences)]:
            self._add_turn(live)
        outputs = []
        for draft, utility in zip(drafts, self.critic.judge(finals), strict=True):
            question = draft.question.text
            outputs.append(Output(question=question, turns=tuple(draft.turns), utility=utility))
            outputs += [
                Output(question=question, turns=turns, utility=utility if turns[-1].text else None, variant=True)
                for turns in draft.variants
            ]
        return outputs

    def _add_turn(self, drafts: Sequence[Draft]) -> None:
        searching, continuing = [], []
        for draft, decision in zip(drafts, self.critic.judge([d.case(RETRIEVE) for d in drafts]), strict=True):
            if decision == NO_RETRIEVAL:
                draft.turns.append(Turn(decision=decision, text=draft.sentence))
            elif decision == CONTINUE and draft.turns and draft.turns[-1].passage:
                continuing.append(draft)
            else:
                searching.append(draft)
        supports = self.critic.judge([draft.case(ISSUP, draft.turns[-1].passage) for draft in continuing])
        chosen = self._choose(searching) + [
            Turn(decision=CONTINUE, passage=draft.turns[-1].passage, text=draft.sentence, support=support)
            for draft, support in zip(continuing, supports, strict=True)
        ]
        self._add_variants(searching + continuing, chosen)
        for draft, turn in zip(searching + continuing, chosen, strict=True):
            draft.turns.append(turn)

    def _choose(self, drafts: Sequence[Draft]) -> list[Turn]:
        """Returns the best-ranked passage that is relevant and supports the sentence, or else the nearest."""
        searches = [search_after(draft.question, draft.turns) for draft in drafts]
        searches = [replace(s, query=f"{s.query} {d.sentence}") for s, d in zip(searches, drafts, strict=True)]
        found = self.retriever.retrieve(searches, self.depth)
        judged: list[list[Turn]] = [[] for _ in drafts]
        # Rank by rank, since the first is mostly the one.
        for rank in range(self.depth):
            rows = [row for row, hits in enumerate(found) if rank < len(hits) and not any(map(_passes, judged[row]))]
            turns = self._judge([(drafts[row], found[row][rank].passage) for row in rows])
            for row, turn in zip(rows, turns, strict=True):
                judged[row].append(turn)
        return [
            min(turns, key=_shortfall, default=Turn(decision=NO_RETRIEVAL, text=draft.sentence))
            for draft, turns in zip(drafts, judged, strict=True)
        ]

    def _judge(self, pairs: Sequence[tuple[Draft, Passage]]) -> list[Turn]:
        relevances, supports = (self.critic.judge([d.case(group, p) for d, p in pairs]) for group in (ISREL, ISSUP))
        return [
            Turn(decision=RETRIEVAL, passage=passage, relevance=relevance, text=draft.sentence, support=support)
            for (draft, passage), relevance, support in zip(pairs, relevances, supports, strict=True)
        ]

    def _add_variants(self, drafts: Sequence[Draft], chosen: Sequence[Turn]) -> None:
        """Adds another of the passages that the agent would be offered, or the generator would only meet good ones."""
        found = self.retriever.retrieve([search_after(d.question, d.turns) for d in drafts], self.variant_depth)
        answers: list[tuple[Draft, Passage]] = []
        others: list[tuple[Draft, Passage]] = []
        for draft, turn, hits in zip(drafts, chosen, found, strict=True):
            if spare := [hit.passage for hit in hits if hit.passage != turn.passage]:
                passage = random.Random(f"{self.seed} {draft.question.id} {len(draft.turns)}").choice(spare)
                (answers if len(draft.turns) + 1 == len(draft.sentences) else others).append((draft, passage))
        for (draft, _), turn in zip(answers, self._judge(answers), strict=True):
            draft.variants.append((*draft.turns, turn))
        # A whole sentence after the wrong passage would teach little but invention, so these stop at ISREL.
        relevances = self.critic.judge([draft.case(ISREL, passage) for draft, passage in others])
        for (draft, passage), relevance in zip(others, relevances, strict=True):
            draft.variants.append((*draft.turns, Turn(decision=RETRIEVAL, passage=passage, relevance=relevance)))


def _passes(turn: Turn) -> bool:
    return (turn.relevance, turn.support) == (RELEVANT, FULLY)


def _shortfall(turn: Turn) -> tuple[int, bool]:
    return ISSUP.tokens.index(turn.support), turn.relevance != RELEVANT
