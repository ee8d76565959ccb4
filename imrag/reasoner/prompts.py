"""Renders both roles' prompts. Delimiters are words, since T5 drops newlines."""

from imrag.models.prompts import Show
from imrag.types import Monologue


def questioner_prompt(monologue: Monologue, show: Show, *, with_queries: bool) -> str:
    lines = [f"question: {monologue.question.text}"]
    for round_ in monologue.rounds:
        if with_queries and round_.query != monologue.question.text:
            lines.append(f"searched: {round_.query}")
        lines += [f"found: {show(passage)}" for passage in round_.kept] or ["found nothing"]
    # Counting passages is hard for a small model, and the decision to stop depends on it.
    return "\n".join([*lines, f"step {len(monologue.rounds) + 1}:"])


def answerer_prompt(monologue: Monologue, show: Show) -> str:
    evidence = [f"Passage: {show(passage)}" for passage in monologue.evidence]
    task = "Answer the question from the passages." if evidence else "Answer the question."
    return "\n".join([task, *evidence, f"Question: {monologue.question.text}", "Short answer:"])
