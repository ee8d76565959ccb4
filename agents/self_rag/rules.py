"""The critic's cases, with the tokens that a data set's own labels imply. No person labelled a reflection."""

import random
from collections.abc import Iterator, Sequence

from imrag.data.profiles import contains_phrase
from imrag.evaluation.official import best_answer_scores
from imrag.protocols import Retriever
from imrag.types import Labels, Passage

from .critic import Case
from .outlines import Outline
from .paths import search_after
from .tokens import IRRELEVANT, ISREL, ISSUP, ISUSE, RELEVANT, RETRIEVE

Labelled = tuple[Case, str]


def labelled_cases(outlines: Sequence[Outline], retriever: Retriever, *, depth: int, seed: int) -> list[Labelled]:
    """Each hop's hard negative is drawn from the hits that the agent would get there."""
    searches = [search_after(o.question, o.hops[:number]) for o in outlines for number in range(len(o.hops))]
    found = iter(retriever.retrieve(searches, depth))
    cases: list[Labelled] = []
    for outline in outlines:
        rng, labels = random.Random(f"{seed} {outline.question.id}"), outline.labels
        wrong = [[hit.passage for hit in next(found) if not _is_gold(hit.passage, labels)] for _ in outline.hops]
        negatives = [rng.sample(passages, min(1, len(passages))) for passages in wrong]
        cases += _passage_cases(outline, negatives)
        cases += _sentence_cases(outline, negatives, rng)
        cases.append(_answer_case(outline, negatives[-1], rng.choice(outlines).labels.answer, rng))
    return cases


def _is_gold(passage: Passage, labels: Labels) -> bool:
    return labels.key(passage) in labels.keys


def _passage_cases(outline: Outline, negatives: Sequence[list[Passage]]) -> Iterator[Labelled]:
    for number, hop in enumerate(outline.hops):
        known = tuple(turn.text for turn in outline.hops[:number])
        for passage, token in [(hop.passage, RELEVANT), *((negative, IRRELEVANT) for negative in negatives[number])]:
            yield Case(group=ISREL, question=outline.question.text, known=known, passage=passage), token


def _sentence_cases(outline: Outline, negatives: Sequence[list[Passage]], rng: random.Random) -> Iterator[Labelled]:
    question, labels = outline.question.text, outline.labels
    for number, turn in enumerate(outline.output):
        known = tuple(earlier.text for earlier in outline.output[:number])
        yield Case(group=RETRIEVE, question=question, known=known, sentence=turn.text), turn.decision
        if turn.passage is None:
            continue
        others = [*negatives[min(number, len(negatives) - 1)] * 2, *(p for p in labels.gold if p != turn.passage)]
        for passage in [turn.passage, *rng.sample(others, min(1, len(others)))]:
            lacks = (not _is_gold(passage, labels)) + (not contains_phrase(str(passage), turn.text))
            yield Case(group=ISSUP, question=question, sentence=turn.text, passage=passage), ISSUP.tokens[lacks]


def _answer_case(outline: Outline, negatives: list[Passage], foreign: str, rng: random.Random) -> Labelled:
    """Returns the answer as it is, or spoilt: cut short, a hard negative's title, or another question's."""
    right = outline.labels.answer
    shortened = " ".join(right.split()[:-1]) or right
    answer = rng.choice([right, right, shortened, foreign, *(passage.heading for passage in negatives)])
    scores = best_answer_scores(answer, outline.labels)
    grade = 5 if scores.em else 4 if scores.f1 >= 0.75 else 3 if scores.f1 else 1 if answer == foreign else 2
    known = tuple(turn.text for turn in outline.output[:-1])
    return Case(group=ISUSE, question=outline.question.text, known=known, sentence=answer), ISUSE.tokens[grade - 1]
