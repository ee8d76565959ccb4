"""Writes a comparison as one HTML page that needs no network. Its scripts show data as text only."""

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
from pydantic import BaseModel

from imrag.errors import RunError
from imrag.evaluation.causes import Cause, cause_of
from imrag.evaluation.lines import saved_passage
from imrag.evaluation.records import REWARD, Record
from imrag.evaluation.results import read_lines
from imrag.reporting.comparison import Comparison, Row
from imrag.reporting.definitions import CAUSES, column_meaning
from imrag.reporting.systems import Evaluation, ppo_stage_of
from imrag.reporting.tables import report_tables
from imrag.runtime.runs import Run
from imrag.runtime.terminal import printable
from imrag.types import Passage, Round

_SCRIPTS = ("dom.js", "charts.js", "methods.js", "viewer.js", "rollouts.js")
_MOST_STEPS = 50
"""The page shows the rollouts of this many steps of a run, evenly spread."""


class _Action(BaseModel):
    prompt: str
    action: str
    reward: float
    advantage: float | None


class _Rollouts(BaseModel):
    step: int
    question: str
    episodes: list[list[_Action]]


class _Interned(dict[Any, int]):
    """Titles, passages and questions recur between runs, so the page holds each once and refers to it by number."""

    def __missing__(self, key: Any) -> int:
        self[key] = len(self)
        return self[key]


def page(comparison: Comparison) -> str:
    texts, questions = _Interned(), _Interned()
    runs, systems = [], []
    for row in comparison.rows:
        causes: Counter[Cause] = Counter()
        for seed in row.system.seeds:
            try:
                monologues = [_monologue(record, texts, questions) for record in seed.results.records]
            except (AttributeError, TypeError, ValueError) as error:
                raise RunError(f"{seed.folder}: monologues.jsonl has a damaged segment or dispute: {error}") from error
            causes.update(monologue["cause"] for monologue in monologues)
            runs.append(_embedded(monologues))
        systems.append(_system(row, causes, texts))
    summary = {
        "metrics": [name for name in comparison.metrics if not name.startswith(REWARD)],
        "causes": list(Cause),
        "systems": systems,
        "questions": list(questions),
        "texts": list(texts),
    }
    script = "\n".join(map(_asset, _SCRIPTS))
    template = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(_asset("page.html"))
    return template.render(
        tables=report_tables(comparison),
        notes=comparison.notes,
        columns={comparison.headings.get(n, n): column_meaning(n) for n in (*comparison.metrics, *comparison.costs)},
        causes={cause: text for cause, text in CAUSES.items() if any(cause in system["causes"] for system in systems)},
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


def _system(row: Row, causes: Counter[Cause], texts: _Interned) -> dict[str, Any]:
    seeds = row.system.seeds
    return {
        "name": row.label,
        "scores": {name: [score.mean, score.low, score.high] for name, score in row.scores.items()},
        "costs": row.costs,
        "causes": causes,
        "seeds": [
            {
                "name": row.label + (f" · {_seed_name(seed)}" if len(seeds) > 1 else ""),
                "curves": [{name: _number(value, 5) for name, value in step.items()} for step in seed.curves],
                "rollouts": _rollouts(seed, texts),
            }
            for seed in seeds
        ],
    }


def _rollouts(seed: Evaluation, texts: _Interned) -> list[dict[str, Any]]:
    path = ppo_stage_of(Run(seed.folder)) / "rollouts.jsonl"
    steps = read_lines(path, _Rollouts.model_validate) if path.exists() and path.stat().st_size else []
    return [
        {
            "step": saved.step,
            "question": saved.question,
            "episodes": [
                [[texts[a.prompt], a.action, _number(a.reward), _number(a.advantage)] for a in episode]
                for episode in saved.episodes
            ],
        }
        for saved in steps[:: math.ceil(len(steps) / _MOST_STEPS) or 1]
    ]


def _seed_name(seed: Evaluation) -> str:
    named = [f"seed {value}" for key, value in (seed.overrides or {}).items() if key.endswith("seed")]
    return printable(", ".join(named) or seed.folder.name)


def _monologue(record: Record, texts: _Interned, questions: _Interned) -> dict[str, Any]:
    """The page holds only what the viewer shows, which keeps it small."""
    monologue, gold = record.monologue, record.gold

    def show_passage(passage: Passage) -> list[int]:
        return [texts[passage.heading], int(record.is_gold(passage))]

    def show_round(round_: Round, rewards: dict[str, float]) -> dict[str, Any]:
        kept = {passage.id for passage in round_.kept}
        return {
            "thought": "" if monologue.has_notes else round_.thought,
            "note": round_.note,
            "query": texts[round_.query],
            "candidates": [
                [*show_passage(hit.passage), _number(hit.score, 2), int(hit.passage.id in kept)]
                for hit in round_.candidates
            ],
            "kept": [[*show_passage(passage), texts[passage.text]] for passage in round_.kept],
            "reward": _number(sum(rewards.values())) if rewards else None,
            "rewards": _rewards(rewards),
        }

    def show_segment(s: Any) -> dict[str, Any]:
        return {
            "text": texts[s.text],
            "tokens": texts[" ".join(s.tokens)],
            "cites": None if s.title is None else show_passage(saved_passage(s.passage_id or "", s.title)),
            "pRetrieve": _number(s.p_retrieve, 4),
            "scores": [_number(score, 2) for score in (s.fluency, s.relevance, s.support, s.utility, s.score)],
            "rivals": list(map(show_segment, s.rivals)),
        }

    return {
        "question": questions[monologue.question.id, monologue.question.text],
        "type": record.type,
        "rounds": [show_round(round_, record.rewards.get(n, {})) for n, round_ in enumerate(monologue.rounds)],
        "abandoned": [show_round(round_, {}) for round_ in monologue.abandoned],
        "stop": monologue.stop,
        "evidence": list(map(show_passage, monologue.evidence)),
        "answer": monologue.answer,
        "gold": gold and [gold.answer, *(gold.aliases or ())],
        "goldTitles": [texts[html.unescape(title)] for title in gold.titles] if gold else [],
        "f1": _number(record.metrics.get("f1")),
        "found": _number(record.metrics.get("passage_recall")),
        "cause": cause_of(record),
        "final": _rewards(record.final_rewards or {}),
        "segments": list(map(show_segment, monologue.segments)),
        "disputes": list(map(_dispute, monologue.disputes)),
    }


def _dispute(d: Any) -> list[Any]:
    # An evaluation from before rule=support holds no shares.
    shares = [getattr(d, name, None) for name in ("share_rag", "share_llm")]
    figures = (d.p_rag, d.p_llm, *shares, d.cos_retrieved, d.cos_llm)
    return [d.position, d.rag, d.llm, d.chosen, *(_number(figure, 2) for figure in figures)]


def _rewards(rewards: dict[str, float]) -> dict[str, float | None]:
    return {name: _number(amount) for name, amount in rewards.items() if amount}
