"""Parses a question's row from HotpotQA, 2WikiMultihopQA, MuSiQue, the toolkits' copies of them or a user's file."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from imrag.data.answers import texts
from imrag.data.cells import unpacked
from imrag.data.columns import GOLD, Row, canonical_row, listing
from imrag.data.records import as_text, is_missing
from imrag.data.toolkits import with_usual_keys
from imrag.types import Benchmark, Example, Labels, Passage, Question, Step

Aliases = Mapping[str, Sequence[str]]
"""Maps an answer's Wikidata id to its other names."""

_HOPS = re.compile(r"\dhop")
_STRUCTURES = frozenset(
    [
        "context",
        "contexts",
        "retrieved_contexts",
        "paragraphs",
        "supporting_facts",
        "question_decomposition",
        "evidences",
    ]
)
_DATA_SETS = {"2wikimultihopqa": Benchmark.TWO_WIKI, "musique": Benchmark.MUSIQUE}
_BENCHMARK_NAME = re.compile(r"hotpot|2wiki|musique", re.IGNORECASE)
_BENCHMARK_ID = re.compile(r"5a[0-9a-f]{22}|[0-9a-f]{12}11eb[0-9a-f]{16}|\dhop\d?__[\d_]+")


@dataclass(frozen=True, kw_only=True)
class Judged:
    passages: dict[str, Passage | None]
    """Those that BEIR judges relevant, by id. One that the corpus lacks is None."""
    titles_tell: bool
    """Whether each has a title that no other passage of the corpus has."""
    itself: Passage | None = None
    """In sets of duplicate questions and of counterarguments, the corpus holds the query too."""


@dataclass(frozen=True, kw_only=True)
class _InCorpus(Question):
    itself: Passage

    def admits(self, passage: Passage) -> bool:
        return passage.whole != self.itself


def question_row(given: Any, chosen: Mapping[str, str] | None = None) -> Row:
    """Returns the row with canonical keys and unpacked cells, which the other functions here expect."""
    if not isinstance(given, dict):
        raise ValueError(f"expected an object with 'question', found {type(given).__name__}")
    row = with_usual_keys(canonical_row(given, chosen))
    if "question" not in row:
        if "text" not in row:
            raise ValueError(f"'question' is missing among {listing(given)}; name it in data.columns.question")
        if "title" in row:
            raise ValueError("'question' is missing; with 'title' and 'text', this looks like a corpus")
        row["question"] = row["text"]
    for key in (key for key in row if key in _STRUCTURES or GOLD.fullmatch(key)):
        value = unpacked(row[key])
        # A passage may itself be a piece of JSON.
        row[key] = row[key] if isinstance(value, dict) and not value.keys() & {"title", "text"} else value
    return row


def to_example(row: Row, answers: list[str], aliases: Aliases) -> Example:
    question = Question(id=as_text(row.get("id"), "id"), text=as_text(row.get("question"), "question").strip())
    if not question.text:
        raise ValueError("'question' is empty")
    if isinstance(judged := row.get("judged"), Judged) and judged.itself:
        question = _InCorpus(id=question.id, text=question.text, itself=judged.itself)
    paragraphs = paragraphs_of(row)
    hops = _HOPS.match(question.id)
    return Example(
        question=question,
        paragraphs=tuple(paragraphs),
        labels=_labels(row, paragraphs, answers, aliases),
        type=as_text(row["type"], "type") if row.get("type") else hops[0] if hops else None,
        level=as_text(row["level"], "level") if row.get("level") else None,
        cites_paragraphs=_is_musique(row) and bool(paragraphs),
        benchmark=_benchmark(row),
    )


def _is_musique(row: Row) -> bool:
    """HippoRAG's layout has 'paragraphs' too, with 'text' in place of 'paragraph_text'."""
    if row.get("paragraphs") is None:
        return row.get("question_decomposition") is not None
    return not any("text" in item and "paragraph_text" not in item for item in _objects(row, "paragraphs"))


def _flagged(row: Row) -> list[Row] | None:
    """Returns the paragraphs of a layout that marks the gold ones with 'is_supporting'."""
    if row.get("paragraphs") is not None:
        return _objects(row, "paragraphs")
    for key in ("contexts", "context"):
        if any(item.keys() & {"is_supporting", "paragraph_text"} for item in _listed(row, key, dict)):
            return _objects(row, key)
    return None


def _benchmark(row: Row) -> Benchmark:
    if _is_musique(row) or row.get("question_decomposition") is not None:
        return Benchmark.MUSIQUE
    if _flagged(row) is not None:
        # IRCoT names the data set that a row came from.
        return _DATA_SETS.get(str(row.get("dataset")).lower(), Benchmark.HOTPOTQA)
    context = row.get("context")
    if row.get("evidences") is not None or (isinstance(context, dict) and "content" in context):
        return Benchmark.TWO_WIKI
    return Benchmark.HOTPOTQA


def data_source(row: Row) -> str | None:
    """A mixture of data sets names the one that each row came from."""
    return next((row[key] for key in ("data_source", "dataset") if isinstance(row.get(key), str)), None)


def _is_own(row: Row) -> bool:
    """A benchmark's question is told by its layout, or else by its id or its named source."""
    if _benchmark(row) is not Benchmark.HOTPOTQA or row.get("supporting_facts") or _flagged(row) is not None:
        return False
    return not (_BENCHMARK_ID.fullmatch(str(row.get("id"))) or _BENCHMARK_NAME.search(data_source(row) or ""))


def paragraphs_of(row: Row) -> list[Passage]:
    if quotes := _quotes(row):
        return quotes + [_quote(item, "negative_ctxs") for item in _listed(row, "negative_contexts", dict)]
    if (listed := _flagged(row)) is not None:
        if _is_musique(row) and any(sentence_number(p.get("idx", n), "'idx'") != n for n, p in enumerate(listed)):
            raise ValueError("'paragraphs' must be in the order of their 'idx', counted from 0")
        return [_paragraph(item) for item in listed]
    # RAGAS keeps what a system retrieved, which can be searched but is not gold.
    cells = (row[key] for key in ("contexts", "retrieved_contexts") if not is_missing(row.get(key)))
    retrieved = (
        text for cell in cells for text in (cell if isinstance(cell, list) else [cell]) if isinstance(text, str)
    )
    paragraphs = [Passage(title="", sentences=(as_text(text, "contexts"),)) for text in retrieved]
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
    elif not given and not row.get("supporting_facts") and not _listed(row, "context", list) and _flagged(row) is None:
        given = [("context", row["context"])] if isinstance(row.get("context"), list) else []
    items = ((key, item) for key, value in given for item in (value if isinstance(value, list) else [value]))
    return list(dict.fromkeys(_quote(item, key) for key, item in items if not is_missing(item)))


def _quote(item: Any, key: str) -> Passage:
    title, text = (item.get("title"), item.get("text")) if isinstance(item, dict) else ("", item)
    return Passage(title=as_text(title or "", "title"), sentences=(as_text(text, key),))


def _paragraph(item: Row) -> Passage:
    text = as_text(item.get("paragraph_text", item.get("text")), "paragraph_text")
    return Passage(title=as_text(item.get("title"), "title"), sentences=(text,))


def _labels(row: Row, paragraphs: list[Passage], answers: list[str], aliases: Aliases) -> Labels | None:
    flagged = _flagged(row)
    by_content = flagged is not None
    judged, quotes = row["judged"].passages if isinstance(row.get("judged"), Judged) else {}, _quotes(row)
    titles = texts(row, "provenance_titles")
    if judged or quotes:
        # A judged passage that the corpus lacks still counts as gold, under a title that nothing has.
        facts = [(p.title if p else f"<passage {id_}>", 0) for id_, p in judged.items()] or [
            (p.title, 0) for p in quotes
        ]
        gold = quotes or [passage for passage in judged.values() if passage]
        by_content = bool(quotes) or not row["judged"].titles_tell
    elif titles:
        facts, gold = [(title, 0) for title in dict.fromkeys(titles)], []
    elif flagged is not None:
        indices = [n for n, item in enumerate(flagged) if _flag(item, "is_supporting")]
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
    if not answers and not facts:
        return None
    numbered = not (judged or quotes or titles) and (flagged is None or _is_musique(row))
    if numbered and not answers and row.get("answer") != "":
        raise ValueError(f"'answer' is missing among {listing(row)}; name it in data.columns.answer")
    answer, *others = dict.fromkeys([*(answers or [""]), *aliases.get(str(row.get("answer_id")), ())])
    return Labels(
        answer=answer,
        aliases=tuple(others),
        supporting_facts=tuple(facts),
        gold=tuple(dict.fromkeys(gold)),
        benchmark=_benchmark(row),
        own=_is_own(row),
        by_content=by_content,
        numbered=numbered,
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
    question, answer = ("".join(texts(item, key)[:1]) for key in ("question", "answer"))
    return Step(question, answer, passage.id if passage else None)


def is_unanswerable(row: Row) -> bool:
    """MuSiQue-Full gives each question a counterpart that lacks a gold paragraph, and SQuAD 2.0 has such too."""
    return not _flag(row, "answerable", default=True) or _flag(row, "is_impossible")


def _flag(row: Row, key: str, *, default: bool = False) -> bool:
    value = row.get(key)
    if value is not None and str(value).lower() not in ("true", "false", "1", "0"):
        raise ValueError(f"'{key}' must be true or false, found {value!r}")
    return default if value is None else str(value).lower() in ("true", "1")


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
