"""Self-RAG's inference: a beam search over segments, steered by the probabilities of reflection tokens."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from imrag.errors import ConfigError
from imrag.protocols import Refiner, Retriever
from imrag.retrieval.rounds import search_round
from imrag.runtime.ranges import Fraction
from imrag.types import Monologue, Question, Round, StopReason

from .decoding import Candidate
from .generator import Generator, Request
from .paths import Decision, Path, Segment, search_after
from .tokens import CONTINUE, ISREL, ISSUP, ISUSE, NO_RETRIEVAL, RETRIEVAL, RETRIEVE, UNSUPPORTED, retrieval_probability
from .transcript import Turn

_DECISIONS: dict[str, Decision] = {RETRIEVAL: "retrieve", CONTINUE: "continue", NO_RETRIEVAL: "no_retrieval"}


@dataclass(frozen=True, kw_only=True)
class SelfRAG:
    needs_internals: ClassVar[str] = "answerer"

    retriever: Retriever
    refiner: Refiner
    answerer: Generator
    threshold: Fraction = 0.2
    continue_threshold: Fraction = 0.8
    top_k: PositiveInt = 5
    candidates: PositiveInt = 10
    runners_up: NonNegativeInt = 0
    beam: PositiveInt = 2
    max_segments: PositiveInt = 3
    relevance_weight: NonNegativeFloat = 1.0
    support_weight: NonNegativeFloat = 1.0
    utility_weight: NonNegativeFloat = 0.5
    require_support: bool = False
    answer: Literal["last_segment", "all_segments"] = "last_segment"

    def __post_init__(self) -> None:
        if not isinstance(self.answerer, Generator):
            raise ConfigError("agent=self_rag needs a generator with reflection tokens: answerer=self_rag")

    def run(self, questions: Sequence[Question]) -> list[Monologue]:
        monologues = [Monologue(question=question) for question in questions]
        openings = self.answerer.write([Request(monologue=monologue) for monologue in monologues])
        beams = [
            [Path(monologue=monologue, next_decision=opening.probabilities[RETRIEVE.name])]
            for monologue, (_, opening) in zip(monologues, openings, strict=True)
        ]
        while live := [path for beam in beams for path in beam if path.stop is None]:
            children = iter(self._extend(live))
            for beam in beams:
                grown = [child for path in beam for child in ([path] if path.stop else next(children))]
                beam[:] = sorted(grown, key=lambda path: -path.score)[: self.beam]
        for best, *_ in beams:
            best.finish(whole_text=self.answer == "all_segments")
        return monologues

    def _decide(self, path: Path) -> str:
        if path.passage is not None and path.next_decision[-1] > self.continue_threshold:
            return CONTINUE
        return RETRIEVAL if retrieval_probability(path.next_decision) > self.threshold else NO_RETRIEVAL

    def _extend(self, paths: Sequence[Path]) -> list[list[Path]]:
        """Returns each path's children: one for each passage that it retrieves, or else one."""
        decisions = [self._decide(path) for path in paths]
        searches = [search_after(p.monologue.question, p.turns) for p in paths]
        wanted = [search for search, decision in zip(searches, decisions, strict=True) if decision == RETRIEVAL]
        rounds = iter(search_round(self.retriever, self.refiner, wanted, candidates=self.candidates, keep=self.top_k))
        found = [
            self._with_runners_up(next(rounds), path) if decision == RETRIEVAL else None
            for path, decision in zip(paths, decisions, strict=True)
        ]
        options = [
            [Turn(decision=decision, passage=passage) for passage in round_.kept]
            if round_
            else [Turn(decision=decision, passage=path.passage if decision == CONTINUE else None)]
            for path, decision, round_ in zip(paths, decisions, found, strict=True)
        ]
        families = self._write(paths, options)
        for path, round_, family in zip(paths, found, families, strict=True):
            if round_:
                _record_search(path, round_, family)
            if self.require_support:
                family[:] = [child for child in family if child.turns[-1].support != UNSUPPORTED]
        # With no passage found, or none that passes, the segment is written unaided and cites nothing.
        unaided = self._write(paths, [[] if family else [Turn(decision=NO_RETRIEVAL)] for family in families])
        return [family or fallback for family, fallback in zip(families, unaided, strict=True)]

    def _with_runners_up(self, round_: Round, path: Path) -> Round:
        """The first search often finds both sides of a comparison, and a sentence about one then buries the other."""
        return replace(round_, kept=tuple(dict.fromkeys((*round_.kept, *path.runners_up[: self.runners_up]))))

    def _write(self, paths: Sequence[Path], options: Sequence[Sequence[Turn]]) -> list[list[Path]]:
        pairs = list(zip(paths, options, strict=True))
        requests = [Request(monologue=p.monologue, before=p.turns, now=turn) for p, turns in pairs for turn in turns]
        written = iter(self.answerer.write(requests))
        return [[self._child(path, turn, *next(written)) for turn in turns] for path, turns in pairs]

    def _child(self, path: Path, turn: Turn, text: str, candidate: Candidate) -> Path:
        last = candidate.ends or len(path.turns) + 1 == self.max_segments
        groups = [g for g in (ISREL, ISSUP, ISUSE) if g.name in candidate.probabilities and (last or g is not ISUSE)]
        tokens = {group: group.likeliest(candidate.probabilities[group.name]) for group in groups}
        scores = {group: group.score(candidate.probabilities[group.name]) for group in groups}
        if turn.decision == CONTINUE:
            # The passage was judged when it came, and is as relevant now.
            scores[ISREL] = path.segments[-1].relevance or 0.0
        weights = {ISREL: self.relevance_weight, ISSUP: self.support_weight, ISUSE: self.utility_weight}
        segment = Segment(
            text=text,
            decision=_DECISIONS[turn.decision],
            p_retrieve=retrieval_probability(path.next_decision),
            title=turn.passage.title if turn.passage else None,
            passage_id=turn.passage.id if turn.passage else None,
            fluency=candidate.fluency,
            relevance=scores.get(ISREL),
            support=scores.get(ISSUP),
            utility=scores.get(ISUSE),
            score=candidate.fluency + sum(weights[group] * score for group, score in scores.items()),
            tokens=(turn.decision, *tokens.values()),
        )
        return replace(
            path,
            next_decision=candidate.probabilities[RETRIEVE.name],
            turns=(*path.turns, replace(turn, relevance=tokens.get(ISREL), text=text, support=tokens.get(ISSUP))),
            segments=(*path.segments, segment),
            stop=StopReason.ANSWERED if candidate.ends else StopReason.MAX_ROUNDS if last else None,
        )


def _record_search(path: Path, round_: Round, family: list[Path]) -> None:
    """Give each child the round, keeping its own passage, and its siblings' segments as rivals."""
    segments = [child.segments[-1] for child in family]
    ranked = sorted(range(len(family)), key=lambda place: -segments[place].score)
    path.monologue.abandoned.append(replace(round_, kept=tuple(round_.kept[place] for place in ranked[:1])))
    for place, (child, passage) in enumerate(zip(family, round_.kept, strict=True)):
        others = [other for other in ranked if other != place]
        family[place] = replace(
            child,
            rounds=(*path.rounds, replace(round_, kept=(passage,))),
            segments=(*path.segments, replace(segments[place], rivals=tuple(segments[other] for other in others))),
            runners_up=tuple(round_.kept[other] for other in others),
        )
