"""Writes and reads a line of monologues.jsonl. No other module knows its keys."""

from dataclasses import asdict, fields
from typing import Any

from pydantic import TypeAdapter, validate_call

from imrag.evaluation.records import Record
from imrag.types import Hit, Passage, Round, Transition, Usage

Line = dict[str, Any]

_RECORD = TypeAdapter(Record)
_DETAILS = ("segments", "disputes")
# A line says that a model wrote a query, but holds none of its token ids.
_EMPTY_TRANSITION = Transition(prompt_ids=(), action_ids=())


def to_line(record: Record) -> Line:
    monologue = record.monologue
    labels = {"gold": _without_none(**asdict(record.gold)), "scores": record.scores} if record.gold else {}
    return {
        "id": monologue.question.id,
        "question": monologue.question.text,
        "rounds": [_write_round(round_, record.rewards.get(n)) for n, round_ in enumerate(monologue.rounds)],
        "abandoned": [_write_round(round_) for round_ in monologue.abandoned],
        "evidence": [passage.title for passage in monologue.evidence],
        "evidence_ids": [passage.id for passage in monologue.evidence],
        "answer": monologue.answer,
        "stop": monologue.stop,
        **_without_none(comparison=monologue.comparison),
        "tokens": asdict(monologue.usage),
        **{key: list(map(_as_object, entries)) for key in _DETAILS if (entries := getattr(monologue, key))},
        "sp": record.facts,
        "type": record.type,
        **labels,
        **_without_none(final_rewards=record.final_rewards, support=record.support, supported=record.supported),
    }


def _write_round(round_: Round, rewards: dict[str, float] | None = None) -> Line:
    return {
        "thought": round_.thought,
        "query": round_.query,
        "generated": round_.generated,
        "valid": round_.valid,
        "candidates": list(map(_write_hit, round_.candidates)),
        "kept": [{"id": p.id, "title": p.title, "sentences": p.sentences} for p in round_.kept],
        **_without_none(note=round_.note or None, followed=round_.followed),
        **({"rewards": rewards, "reward": sum(rewards.values())} if rewards else {}),
    }


def _write_hit(hit: Hit) -> Line:
    read = _without_none(reading=hit.reading and asdict(hit.reading))
    return {"id": hit.passage.id, "title": hit.passage.title, "score": hit.score, **read}


def _as_object(detail: Any) -> Line:
    return detail if isinstance(detail, dict) else asdict(detail)


def _without_none(**values: object) -> Line:
    return {key: value for key, value in values.items() if value is not None}


class _Traced(Line):
    """A JSON object that names a missing key by its whole path. Its keys are attributes too."""

    def __init__(self, saved: Line, path: str = "") -> None:
        super().__init__({key: _trace(value, f"{path}{key}.") for key, value in saved.items()})
        self._path = path

    def __missing__(self, key: str) -> Any:
        raise ValueError(f"{self._path}{key}: field required")

    def __getattr__(self, key: str) -> Any:
        return self[key]


def _trace(value: Any, path: str) -> Any:
    if isinstance(value, list):
        return [_trace(item, f"{path}{number}.") for number, item in enumerate(value)]
    return _Traced(value, path) if isinstance(value, dict) else value


def from_line(saved: Line, *, with_passages: bool = True) -> Record:
    """A damaged line raises an error. Unless `with_passages`, rounds have no candidates and keep nothing."""
    line = _Traced(saved)
    if len(line["evidence_ids"]) != len(line["evidence"]):
        raise ValueError("evidence_ids: there should be one for each title in evidence")
    rounds, abandoned = ([_read_round(r, with_passages) for r in line.get(key, ())] for key in ("rounds", "abandoned"))
    sentences = {passage.id: passage.sentences for round_ in rounds for passage in round_["kept"]}
    evidence = zip(line["evidence_ids"], line["evidence"], strict=True)
    monologue = {
        "question": {"id": line["id"], "text": line["question"]},
        "rounds": rounds,
        "abandoned": abandoned,
        "chosen": [saved_passage(id_, title, sentences.get(id_, ())) for id_, title in evidence],
        "answer": line["answer"],
        "stop": line["stop"],
        "comparison": line.get("comparison"),
        "usage": {field.name: line["tokens"][field.name] for field in fields(Usage)},
        # These stay JSON objects, since their classes belong to the methods.
        **{key: line.get(key, []) for key in _DETAILS},
    }
    rewards = {index: round_["rewards"] for index, round_ in enumerate(line["rounds"]) if "rewards" in round_}
    return _RECORD.validate_python(line | {"monologue": monologue, "facts": line["sp"], "rewards": rewards})


def _read_round(saved: Line, with_passages: bool) -> Line:
    candidates, kept = (saved["candidates"], saved["kept"]) if with_passages else ([], [])
    return saved | {
        "transition": _EMPTY_TRANSITION if saved["generated"] else None,
        "candidates": [hit | {"passage": saved_passage(hit["id"], hit["title"])} for hit in candidates],
        "kept": [saved_passage(passage["id"], passage["title"], passage["sentences"]) for passage in kept],
    }


@validate_call
def saved_passage(id_: str, title: str, sentences: tuple[str, ...] = ()) -> Passage:
    """The saved id fills the cache of `Passage.id`, because a line may lack the text that was hashed."""
    passage = Passage(title=title, sentences=sentences)
    object.__setattr__(passage, "id", id_)
    return passage
