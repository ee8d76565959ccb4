"""Scores by HotpotQA's official rules (Yang et al., 2018), or by 2WikiMultihopQA's and MuSiQue's variants."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from imrag.evaluation.words import is_unspaced, official_words, own_words
from imrag.runtime import progress
from imrag.types import Benchmark, Example, Labels

Fact = tuple[str, int]

_ALL_OR_NOTHING = (["yes"], ["no"], ["noanswer"])


class Scores(NamedTuple):
    em: float = 0.0
    f1: float = 0.0
    prec: float = 0.0
    recall: float = 0.0


KEYS = tuple(prefix + name for prefix in ("", "sp_", "joint_") for name in Scores._fields)


def _scores(exact: float, precision: float, recall: float) -> Scores:
    f1 = 2 * precision * recall / (precision + recall) if precision + recall else 0.0
    return Scores(float(exact), f1, precision, recall)


def _overlap(exact: bool, shared: int, predicted: int, gold: int) -> Scores:
    return _scores(exact, shared / predicted, shared / gold) if shared else Scores(em=float(exact))


def answer_scores(
    prediction: str, gold: str, benchmark: Benchmark = Benchmark.HOTPOTQA, *, own: bool = False
) -> Scores:
    ours, theirs = map(own_words if own else official_words, (prediction, gold))
    if own and not ours:
        return Scores()
    if benchmark is Benchmark.MUSIQUE:
        # SQuAD's rules: yes and no are words like any other, and two empty answers agree.
        if not ours and not theirs:
            return _scores(True, 1.0, 1.0)
    elif ours != theirs and (ours in _ALL_OR_NOTHING or theirs in _ALL_OR_NOTHING):
        return Scores()
    return _overlap(ours == theirs, (Counter(ours) & Counter(theirs)).total(), len(ours), len(theirs))


def best_answer_scores(prediction: str, labels: Labels) -> Scores:
    """Each figure is its best over the answer and its aliases."""
    golds = (labels.answer, *labels.aliases)
    each = [answer_scores(prediction, gold, labels.benchmark, own=labels.own) for gold in golds]
    return Scores(*map(max, zip(*each, strict=True)))


def misjudges(prediction: str | None, labels: Labels) -> bool:
    """Says whether a benchmark's rules take a wrong answer for right, or cannot split the gold one into words."""
    if prediction is None or labels.own or not labels.answer:
        return False
    exact, truly = (best_answer_scores(prediction, replace(labels, own=own)) for own in (False, True))
    return exact.em > truly.em or (is_unspaced(labels.answer) and exact.f1 < truly.f1)


def warn_of_misjudged(answers: Mapping[str, str], examples: Iterable[Example]) -> None:
    if ids := [e.question.id for e in examples if e.labels and misjudges(answers.get(e.question.id), e.labels)]:
        progress.warn(
            f"the benchmark's official rules misjudge {len(ids)} answer(s), the first for {ids[0]}: they drop signs, "
            "points and articles, which can reduce an answer to nothing, and split words only at spaces"
        )


def fact_scores(prediction: Iterable[Fact], gold: Iterable[Fact]) -> Scores:
    ours, theirs = set(prediction), set(gold)
    return _overlap(ours == theirs, len(ours & theirs), len(ours), len(theirs))


def _comparable(facts: Iterable[Fact], labels: Labels) -> Iterable[Fact]:
    if labels.benchmark is Benchmark.TWO_WIKI:
        return [(title.lower(), number) for title, number in facts]
    if labels.benchmark is Benchmark.MUSIQUE and not labels.by_content:
        # Without the question's own paragraphs, only a title can name one.
        return [(title, 0) for title, _ in facts]
    return facts


def question_scores(answer: str | None, facts: Iterable[Fact] | None, labels: Labels) -> dict[str, float]:
    """Compute all official figures for one question. What was not predicted scores 0.

    Only HotpotQA gets joint figures: MuSiQue has none, and 2WikiMultihopQA's need predicted Wikidata triples.
    """
    text = Scores() if answer is None else best_answer_scores(answer, labels)
    figures = [*text]
    if labels.supporting_facts and labels.numbered:
        support = fact_scores(_comparable(facts or (), labels), _comparable(labels.supporting_facts, labels))
        figures += support
        if labels.benchmark is Benchmark.HOTPOTQA:
            figures += _scores(text.em * support.em, text.prec * support.prec, text.recall * support.recall)
    # Most of BEIR's data sets judge passages and give no answer.
    return dict(zip(KEYS, figures, strict=False)) if labels.answer or labels.numbered else {}
