"""A comparison as one HTML page that needs no network. Its scripts put data on the page as text only."""

import base64
import hashlib
import html
import json
import math
from collections import Counter
from importlib import resources
from typing import Any

from jinja2 import Environment
from markupsafe import Markup

from imrag.evaluation.causes import Cause, cause_of
from imrag.evaluation.records import Record, is_gold
from imrag.reporting.comparison import Comparison, Row
from imrag.reporting.systems import Evaluation, printable, question_key
from imrag.reporting.tables import report_tables
from imrag.types import Passage

_SCRIPTS = ("dom.js", "charts.js", "methods.js", "viewer.js")
# In the order of the columns in methods.js.
_OF_A_SEGMENT = ("fluency", "relevance", "support", "utility", "score")
_OF_A_DISPUTE = ("p_rag", "p_llm", "cos_retrieved", "cos_llm")


class _Numbered(dict[Any, int]):
    """Titles, passages and questions recur between runs, so the page holds each once and refers to it by number."""

    def __missing__(self, key: Any) -> int:
        self[key] = len(self)
        return self[key]


def page(comparison: Comparison) -> str:
    texts, questions = _Numbered(), _Numbered()
    runs = [
        _embedded([_monologue(record, seed, texts, questions) for record in seed.results.records])
        for row in comparison.rows
        for seed in row.system.seeds
    ]
    summary = {
        "metrics": comparison.metrics,
        "causes": list(Cause),
        "systems": [_system(row) for row in comparison.rows],
        "questions": list(questions),
        "texts": list(texts),
    }
    script = "\n".join(map(_asset, _SCRIPTS))
    template = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(_asset("page.html"))
    return template.render(
        tables=report_tables(comparison),
        notes=comparison.notes,
        summary=_embedded(summary),
        runs=runs,
        style=Markup(_asset("page.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _asset(name: str) -> str:
    return (resources.files("imrag.reporting") / "assets" / name).read_text(encoding="utf-8")


def _embedded(value: object) -> Markup:
    """With no `<`, nothing in it can end its script element."""
    return Markup(json.dumps(value, separators=(",", ":")).replace("<", "\\u003c"))


def _number(value: float | None, digits: int = 3) -> float | None:
    return round(value, digits) if value is not None and math.isfinite(value) else None


def _system(row: Row) -> dict[str, Any]:
    seeds = row.system.seeds
    return {
        "name": row.label,
        "scores": {name: [score.mean, score.low, score.high] for name, score in row.scores.items()},
        "costs": row.costs,
        "causes": Counter(cause_of(record) for seed in seeds for record in seed.results.records),
        "seeds": [
            {
                "name": row.label + (f" · {_seed_name(seed)}" if len(seeds) > 1 else ""),
                "curves": [{name: _number(value, 5) for name, value in step.items()} for step in seed.curves],
            }
            for seed in seeds
        ],
    }


def _seed_name(seed: Evaluation) -> str:
    named = [f"seed {value}" for key, value in (seed.overrides or {}).items() if key.endswith("seed")]
    return printable(", ".join(named) or seed.folder.name)


def _monologue(record: Record, seed: Evaluation, texts: _Numbered, questions: _Numbered) -> dict[str, Any]:
    figures, gold = seed.figures[question_key(record)], record.get("gold")
    evidence = [
        {"id": id_, "title": title} for id_, title in zip(record["evidence_ids"], record["evidence"], strict=True)
    ]
    return {
        "question": questions[question_key(record)],
        "type": record["type"],
        "rounds": [_round(round_, record, texts) for round_ in record["rounds"]],
        "abandoned": [_round(round_, record, texts) for round_ in record.get("abandoned", ())],
        "stop": record["stop"],
        "evidence": [_passage(passage, record, texts) for passage in evidence],
        "answer": record["answer"],
        "gold": gold and [gold["answer"], *gold.get("aliases", ())],
        "goldTitles": [texts[html.unescape(title)] for title in gold["titles"]] if gold else [],
        "f1": _number(figures.get("f1")),
        "found": _number(figures.get("passage_recall")),
        "cause": cause_of(record),
        "final": _rewards(record.get("final_rewards", {})),
        "segments": [_segment(segment, record, texts) for segment in record.get("segments", ())],
        "disputes": [
            [d["position"], d["rag"], d["llm"], d["chosen"], *(_number(d[key], 2) for key in _OF_A_DISPUTE)]
            for d in record.get("disputes", ())
        ],
    }


def _segment(segment: Record, record: Record, texts: _Numbered) -> dict[str, Any]:
    cited = {"id": segment["passage_id"], "title": segment["title"]}
    return {
        "text": texts[segment["text"]],
        "tokens": texts[" ".join(segment["tokens"])],
        "cites": None if segment["title"] is None else _passage(cited, record, texts),
        "wish": _number(segment["p_retrieve"], 4),
        "scores": [_number(segment[key], 2) for key in _OF_A_SEGMENT],
        "rivals": [_segment(rival, record, texts) for rival in segment["rivals"]],
    }


def _round(round_: Record, record: Record, texts: _Numbered) -> dict[str, Any]:
    kept = {passage["id"] for passage in round_["kept"]}
    return {
        "thought": round_["thought"],
        "query": texts[round_["query"]],
        "candidates": [
            [*_passage(hit, record, texts), _number(hit["score"], 2), int(hit["id"] in kept)]
            for hit in round_["candidates"]
        ],
        "kept": [
            [*_passage(p, record, texts), texts[Passage(title="", sentences=tuple(p["sentences"])).text]]
            for p in round_["kept"]
        ],
        "reward": _number(round_.get("reward")),
        "rewards": _rewards(round_.get("rewards", {})),
    }


def _passage(passage: Record, record: Record, texts: _Numbered) -> list[int]:
    """Its title's number, and whether it is gold."""
    return [texts[html.unescape(passage["title"])], int(is_gold(record, passage))]


def _rewards(paid: dict[str, float]) -> dict[str, float | None]:
    return {name: _number(amount) for name, amount in paid.items() if amount}
