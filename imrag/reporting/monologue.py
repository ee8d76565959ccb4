"""Writes out one monologue as a person would read it."""

import html
import textwrap

from imrag.evaluation.records import Record
from imrag.runtime.terminal import printable


def narrate(record: Record) -> str:
    monologue = record.monologue
    lines = [f"Question: {monologue.question.text}"]
    for index, round_ in enumerate(monologue.rounds):
        if round_.thought and not monologue.has_notes:
            lines.append(f"  Round {index + 1} thinks:   {round_.thought}")
        lines.append(f"  Round {index + 1} searches: {round_.query}")
        for passage in round_.kept:
            mark = " (gold)" if record.is_gold(passage) else ""
            if round_.followed is None or passage in round_.trail:
                lines.append(f"    finds{mark}: {textwrap.shorten(str(passage), 200, placeholder=' ...')}")
            else:
                lines.append(f"    runner-up{mark}: {passage.heading}")
        if round_.note:
            lines.append(f"    notes: {round_.note}")
        if index in record.rewards:
            lines.append(f"    reward {sum(record.rewards[index].values()):+.2f}")
    for number, segment in enumerate(monologue.segments, 1):
        lines.append(f"  Segment {number} writes: {segment.text}")
        cited = "" if segment.title is None else f", cites {html.unescape(segment.title)}"
        lines.append(f"    {' '.join(segment.tokens)}, score {segment.score:.2f}{cited}")
    for dispute in monologue.disputes:
        sides = f"RAG has {dispute.rag!r}, the LLM {dispute.llm!r}"
        chances = f"their chances are {dispute.p_rag:.2f} and {dispute.p_llm:.2f}"
        lines.append(f"  Token {dispute.position + 1} is {getattr(dispute, dispute.chosen)!r}: {sides}; {chances}")
    lines.append(f"  Stops: {str(monologue.stop).replace('_', ' ')}")
    if monologue.comparison:
        lines.append(f"  Compares: {monologue.comparison}")
    if [p.id for p in monologue.evidence] != [p.id for round_ in monologue.rounds for p in round_.kept]:
        lines.append(f"  Reads: {'; '.join(passage.heading for passage in monologue.evidence)}")
    if monologue.answer is not None:
        lines.append(f"Answer: {monologue.answer}" + (f"   (gold: {record.gold.answer})" if record.gold else ""))
    if record.facts:
        lines.append(f"Cites:  {'; '.join(f'{html.unescape(title)} [{number}]' for title, number in record.facts)}")
    return "\n".join(map(printable, lines))
