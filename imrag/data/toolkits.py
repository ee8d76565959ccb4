"""Gives the usual keys to the rows of KILT, verl, DPR and MultiHop-RAG, which nest their questions and labels."""

from typing import Any

from imrag.data.cells import unpacked
from imrag.data.columns import ANSWER, GOLD, Row


def with_usual_keys(row: Row) -> Row:
    """A key that the row has itself wins."""
    found = _kilt(row) | _verl(row) | _dpr(row) | _multihop_rag(row)
    for key, kind in (("answer", ANSWER), ("gold", GOLD)):
        if key in found and any(map(kind.fullmatch, row)):
            del found[key]
    return row | {key: value for key, value in found.items() if value is not None and key not in row}


def _objects(cell: Any) -> list[Row]:
    items = unpacked(cell)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _object(cell: Any) -> Row:
    return value if isinstance(value := unpacked(cell), dict) else {}


def _kilt(row: Row) -> Row:
    """Each output is right by itself, so the pages of the first that names any are the gold ones."""
    if not isinstance(row.get("input"), str):
        return {}
    outputs = _objects(row.get("output"))
    pages = next(filter(None, (_objects(output.get("provenance")) for output in outputs)), [])
    return {
        "question": row["input"],
        "answer": [output.get("answer") for output in outputs] or None,
        "provenance_titles": [page["title"] for page in pages if page.get("title")] or None,
    }


def _verl(row: Row) -> Row:
    """Search-R1 puts its instructions first, and the question after "Question:"."""
    asked = [turn.get("content") for turn in _objects(row.get("prompt")) if turn.get("role") == "user"]
    question = _object(row.get("extra_info")).get("question")
    if not question and asked and isinstance(asked[-1], str):
        question = asked[-1].rpartition("Question:")[2]
    truth = _object(row.get("reward_model")).get("ground_truth")
    return {"question": question, "answer": _object(truth).get("target", truth)} if asked or truth else {}


def _dpr(row: Row) -> Row:
    def passages(*keys: str) -> list[Row] | None:
        return [item for key in keys for item in _objects(row.get(key))] or None

    gold = passages("positive_ctxs", "positive_passages")
    return {"gold": gold, "negative_contexts": passages("hard_negative_ctxs", "negative_ctxs", "negative_passages")}


def _multihop_rag(row: Row) -> Row:
    if "evidence_list" not in row:
        return {}
    facts = [{"text": item.get("fact")} | item for item in _objects(row["evidence_list"])]
    return {"gold": facts or None, "type": row.get("question_type")}
