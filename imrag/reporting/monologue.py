"""One monologue, as a person would read it."""

import html
import textwrap

from imrag.evaluation.records import Record, is_gold
from imrag.types import Passage


def narrate(record: Record) -> str:
    gold = record.get("gold")
    lines = [f"Question: {record['question']}"]
    for number, round_ in enumerate(record["rounds"], 1):
        if round_["thought"]:
            lines.append(f"  Round {number} thinks:   {round_['thought']}")
        lines.append(f"  Round {number} searches: {round_['query']}")
        for kept in round_["kept"]:
            passage = Passage(title=kept["title"], sentences=tuple(kept["sentences"]))
            mark = " (gold)" if is_gold(record, kept) else ""
            lines.append(f"    finds{mark}: {textwrap.shorten(str(passage), 200, placeholder=' ...')}")
        if "reward" in round_:
            lines.append(f"    reward {round_['reward']:+.2f}")
    for number, segment in enumerate(record.get("segments", ()), 1):
        lines.append(f"  Segment {number} writes: {segment['text']}")
        cited = "" if segment["title"] is None else f", cites {html.unescape(segment['title'])}"
        lines.append(f"    {' '.join(segment['tokens'])}, score {segment['score']:.2f}{cited}")
    for dispute in record.get("disputes", ()):
        sides = f"RAG has {dispute['rag']!r}, the LLM {dispute['llm']!r}"
        cosines = f"cosine to the passages {dispute['cos_retrieved']:.2f}, to the LLM {dispute['cos_llm']:.2f}"
        lines.append(f"  Token {dispute['position'] + 1} is {dispute[dispute['chosen']]!r}: {sides}; {cosines}")
    lines.append(f"  Stops: {str(record['stop']).replace('_', ' ')}")
    if record["evidence_ids"] != [kept["id"] for round_ in record["rounds"] for kept in round_["kept"]]:
        lines.append(f"  Reads: {'; '.join(map(html.unescape, record['evidence']))}")
    if record["answer"] is not None:
        lines.append(f"Answer: {record['answer']}" + (f"   (gold: {gold['answer']})" if gold else ""))
    if record["sp"]:
        lines.append(f"Cites:  {'; '.join(f'{html.unescape(title)} [{number}]' for title, number in record['sp'])}")
    return "\n".join(lines)
