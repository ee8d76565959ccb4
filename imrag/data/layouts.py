"""Parses a question's row from HotpotQA, 2WikiMultihopQA, MuSiQue, FlashRAG, BEIR or a user's own file."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from imrag.data.columns import GOLD, Row, canonical_row
from imrag.data.records import as_text, is_missing
from imrag.types import Benchmark, Example, Labels, Passage, Question, Step

Aliases = Mapping[str, Sequence[str]]
"""Maps an answer's Wikidata id to its other names."""

_HOPS = re.compile(r"\dhop")


class Judged(dict[str, Passage | None]):
    """Maps the id of each passage that BEIR judges relevant to that passage, or to None if the corpus lacks it."""


def question_row(given: Any) -> Row:
    """Returns the row with canonical keys, which the other functions here expect."""
    if not isinstance(given, dict):
        raise ValueError(f"expected an object with 'question', found {type(given).__name__}")
    row = canonical_row(given)
    if "question" not in row and "text" in row:
        if "title" in row:
            raise ValueError("'question' is missing; with 'title' and 'text', this looks like a corpus")
        return row | {"question": row["text"]}
    return row


def to_example(row: Row, aliases: Aliases) -> Example:
    question = Question(id=as_text(row.get("id"), "id"), text=as_text(row.get("question"), "question").strip())
    if not question.text:
        raise ValueError("'question' is empty")
    paragraphs = paragraphs_of(row)
    hops = _HOPS.match(question.id)
    return Example(
        question=question,
        paragraphs=tuple(paragraphs),
        labels=_labels(row, paragraphs, aliases),
        type=as_text(row["type"], "type") if row.get("type") else hops[0] if hops else None,
        level=as_text(row["level"], "level") if row.get("level") else None,
        cites_paragraphs=_benchmark(row) is Benchmark.MUSIQUE and bool(paragraphs),
    )


def _benchmark(row: Row) -> Benchmark:
    if any(row.get(key) is not None for key in ("paragraphs", "question_decomposition")):
        return Benchmark.MUSIQUE
    context = row.get("context")
    if row.get("evidences") is not None or (isinstance(context, dict) and "content" in context):
        return Benchmark.TWO_WIKI
    return Benchmark.HOTPOTQA


def paragraphs_of(row: Row) -> list[Passage]:
    if quotes := _quotes(row):
        return quotes
    if row.get("paragraphs") is not None:
        listed = _objects(row, "paragraphs")
        if any(sentence_number(item.get("idx", n), "'idx'") != n for n, item in enumerate(listed)):
            raise ValueError("'paragraphs' must be in the order of their 'idx', counted from 0")
        return [_paragraph(item) for item in listed]
    paragraphs = []
    context = row.get("context")
    for title, sentences in _pairs(
        row, "context", "content" if isinstance(context, dict) and "content" in context else "sentences"
    ):
        if not isinstance(sentences, list):
            raise ValueError(f"'context': the sentences of '{title}' must be a list")
        paragraphs.append(Passage(title=title, sentences=tuple(as_text(text, "context") for text in sentences)))
    return paragraphs


def _quotes(row: Row) -> list[Passage]:
    """Returns a user's own gold passages, each given as a text or an object with 'title' and 'text'."""
    given = [(key, value) for key, value in row.items() if GOLD.fullmatch(key) and not is_missing(value)]
    if not given and isinstance(row.get("context"), str) and row["context"]:
        given = [("context", {"title": row.get("title"), "text": row["context"]})]
    quotes = []
    for key, value in given:
        for item in value if isinstance(value, list) else [value]:
            title, text = (item.get("title"), item.get("text")) if isinstance(item, dict) else ("", item)
            quotes.append(Passage(title=as_text(title or "", "title"), sentences=(as_text(text, key),)))
    return list(dict.fromkeys(quotes))


def _paragraph(item: Row) -> Passage:
    text = as_text(item.get("paragraph_text"), "paragraph_text")
    return Passage(title=as_text(item.get("title"), "title"), sentences=(text,))


def _labels(row: Row, paragraphs: list[Passage], aliases: Aliases) -> Labels | None:
    by_content = row.get("paragraphs") is not None
    judged, quotes = row["judged"] if isinstance(row.get("judged"), Judged) else {}, _quotes(row)
    if judged or quotes:
        # A judged passage that the corpus lacks still counts as gold, under a title that nothing has.
        facts = [(p.title if p else f"<passage {id_}>", 0) for id_, p in judged.items()] or [
            (p.title, 0) for p in quotes
        ]
        gold = quotes or [passage for passage in judged.values() if passage]
        by_content = bool(quotes) or not all(passage.title for passage in gold)
    elif by_content:
        indices = [n for n, item in enumerate(row["paragraphs"]) if _flag(item, "is_supporting")]
        facts, gold = [(paragraphs[n].title, n) for n in indices], [paragraphs[n] for n in indices]
    elif _benchmark(row) is Benchmark.MUSIQUE:
        # FlashRAG's copy holds the gold paragraphs alone. They stay out of the pool, which they would give away.
        steps = _objects(row, "question_decomposition")
        gold = [_paragraph(s["support_paragraph"]) for s in steps if isinstance(s.get("support_paragraph"), dict)]
        facts = [(passage.title, 0) for passage in gold]
    else:
        facts = [(title, sentence_number(number)) for title, number in _pairs(row, "supporting_facts", "sent_id")]
        by_title = {passage.title: passage for passage in paragraphs}
        gold = [by_title[title] for title in dict(facts) if title in by_title]
    answers = _texts(row, "golden_answers") or _texts(row, "answer")
    if not answers and not facts:
        return None
    answers = answers or ["" if judged or quotes else as_text(row.get("answer"), "answer")]
    answers += [*_texts(row, "answer_aliases"), *aliases.get(str(row.get("answer_id")), ())]
    answer, *others = dict.fromkeys(answers)
    return Labels(
        answer=answer,
        aliases=tuple(others),
        supporting_facts=tuple(facts),
        gold=tuple(dict.fromkeys(gold)),
        benchmark=_benchmark(row),
        by_content=by_content,
        numbered=not (judged or quotes),
        quoted=bool(quotes),
        steps=tuple(_step(item, paragraphs) for item in _listed(row, "question_decomposition", dict)),
        triples=tuple((str(t[0]), str(t[1]), str(t[2])) for t in _listed(row, "evidences", list) if len(t) == 3),
    )


def _listed(row: Row, key: str, kind: type) -> list[Any]:
    """Scoring does without these labels, so a copy of a data set that holds them in another form is still read."""
    return [item for item in row[key] if isinstance(item, kind)] if isinstance(row.get(key), list) else []


def _step(item: Row, paragraphs: list[Passage]) -> Step:
    passage, index = None, item.get("paragraph_support_idx")
    if isinstance(item.get("support_paragraph"), dict):
        passage = _paragraph(item["support_paragraph"])
    elif not is_missing(index):
        passage = dict(enumerate(paragraphs)).get(sentence_number(index, "'paragraph_support_idx'"))
    question, answer = ("".join(_texts(item, key)[:1]) for key in ("question", "answer"))
    return Step(question, answer, passage.id if passage else None)


def is_unanswerable(row: Row) -> bool:
    """MuSiQue-Full gives each question a counterpart that lacks a gold paragraph."""
    return not _flag(row, "answerable", default=True)


def _flag(row: Row, key: str, *, default: bool = False) -> bool:
    value = row.get(key)
    if value is not None and str(value).lower() not in ("true", "false", "1", "0"):
        raise ValueError(f"'{key}' must be true or false, found {value!r}")
    return default if value is None else str(value).lower() in ("true", "1")


def _texts(row: Row, key: str) -> list[str]:
    value = row.get(key)
    # SQuAD's layout on the Hub keeps them under 'text'.
    value = value["text"] if isinstance(value, dict) and "text" in value else value
    return [as_text(item, key) for item in (value if isinstance(value, list) else [value]) if not is_missing(item)]


def _objects(row: Row, key: str) -> list[Row]:
    value = row[key]
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise ValueError(f"'{key}' must be a list of objects")
    return value


def _pairs(row: Row, key: str, column: str) -> list[tuple[str, Any]]:
    """The official files hold [title, value] pairs; the Hub holds two parallel lists."""
    value = row.get(key)
    if is_missing(value):
        return []
    if isinstance(value, dict):
        titles, values = value.get("title"), value.get(column)
        if not (isinstance(titles, list) and isinstance(values, list) and len(titles) == len(values)):
            raise ValueError(f"'{key}' needs lists 'title' and '{column}' of the same length")
        value = [list(pair) for pair in zip(titles, values, strict=True)]
    if not isinstance(value, list) or not all(isinstance(pair, list) and len(pair) == 2 for pair in value):
        raise ValueError(f"'{key}' must be a list of [title, {column}] pairs")
    return [(as_text(title, key), item) for title, item in value]


def sentence_number(value: Any, what: str = "a supporting fact's sentence number") -> int:
    """Spreadsheets and data frames turn 2 into 2.0 or "2"."""
    if not re.fullmatch(r"-?\d+(\.0*)?", str(value).strip()):
        raise ValueError(f"{what} must be a whole number, found {value!r}")
    return int(float(value))
