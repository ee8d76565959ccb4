"""Scores a file that another system wrote, so that a report can pair it with our evaluations."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from imrag.errors import DataError
from imrag.evaluation.metrics import summarise
from imrag.evaluation.official import question_scores
from imrag.evaluation.other_systems import is_foreign, read_monologues
from imrag.evaluation.predictions import read_predictions
from imrag.evaluation.records import Gold, Record
from imrag.evaluation.results import Results
from imrag.types import Benchmark, Example, Labels, Monologue, StopReason


def examples_of(evaluations: Iterable[Results]) -> list[Example]:
    """Returns the labelled questions of our evaluations, with all that scoring needs."""
    examples = {}
    for results in evaluations:
        (rules, *_) = results.metrics["setting"].get("scoring") or [Benchmark.HOTPOTQA]
        for record in results.records:
            if gold := record.gold:
                labels = Labels(
                    answer=gold.answer,
                    aliases=gold.aliases or (),
                    supporting_facts=gold.sp,
                    gold=(),
                    own=rules == "own",
                    benchmark=Benchmark.HOTPOTQA if rules == "own" else Benchmark(rules),
                    numbered="sp_f1" in record.scores,
                )
                question = record.monologue.question
                examples[question] = Example(question=question, paragraphs=(), labels=labels, type=record.type)
    return list(examples.values())


def read_outside(path: Path, examples: Sequence[Example]) -> Results:
    """Costs and passages are known only as far as the file holds them."""
    if not examples:
        raise DataError(f"{path}: to score it, add an evaluation of the same questions, or --gold FILE")
    by_question, facts = {example.question: example for example in examples}, dict[str, Any]()
    if is_foreign(path):
        monologues = read_monologues(path, by_question)
    else:
        answers, facts = read_predictions(path, {example.question.id: example for example in examples})
        if answers.keys().isdisjoint(question.id for question in by_question):
            raise DataError(f"{path}: none of its ids is among those of the questions that it is compared on")
        monologues = [
            Monologue(question=q, answer=answers[q.id], stop=StopReason.NO_SEARCH)
            for q in by_question
            if q.id in answers
        ]
    records = []
    for monologue in monologues:
        example = by_question[monologue.question]
        # MuSiQue's facts are places among paragraphs, which an evaluation does not keep.
        cited = facts.get(example.question.id) if example.paragraphs or not _is_musique(example) else None
        records.append(record := Record(monologue=monologue, facts=cited, type=example.type))
        if labels := example.labels:
            record.gold = Gold(
                answer=labels.answer, titles=labels.titles, sp=labels.supporting_facts, aliases=labels.aliases or None
            )
            record.scores = question_scores(monologue.answer, cited, labels)
    if not any(monologue.rounds for monologue in monologues):
        for record in records:
            for name in ("passage_em", "passage_all", "passage_recall"):
                record.metrics.pop(name, None)
    return Results(metrics=summarise(records) | {"setting": {"outside": True}}, records=records)


def _is_musique(example: Example) -> bool:
    return example.labels is not None and example.labels.benchmark is Benchmark.MUSIQUE
