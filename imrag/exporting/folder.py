"""Writes the export folder: a model and its card for each trained role, and the monologues."""

from collections.abc import Callable, Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import yaml
from datasets import Dataset
from jinja2 import Environment
from safetensors.torch import save_file

from imrag.evaluation.records import Record
from imrag.evaluation.results import Results
from imrag.exporting.examples import examples
from imrag.loading.parts import weights_of
from imrag.models.language_model import LanguageModel
from imrag.models.lora import merged_copy
from imrag.models.saving import save_pretrained
from imrag.models.span_model import SpanModel
from imrag.protocols import Search
from imrag.reasoner.planner import Planner
from imrag.reasoner.reasoner import Reasoner
from imrag.refiners.ranker import Ranker
from imrag.refiners.span_reader import SpanReader
from imrag.refiners.trained import TrainedRefiner
from imrag.runtime.privacy import shareable
from imrag.runtime.runs import Config, is_local_path
from imrag.runtime.version import __version__
from imrag.types import Hit, Monologue, Passage, Question, Round

_METRICS = ("f1", "em", "sp_f1", "passage_em", "passage_recall")
_QUESTION = Question(id="", text="QUESTION")
_PASSAGES = [Passage(title=f"TITLE {n}", sentences=(f"TEXT {n}",)) for n in (1, 2)]


def export(
    folder: Path,
    roles: Mapping[str, Any],
    config: Config,
    scored: Results | None,
    records: Sequence[Record],
    caveats: Sequence[str] = (),
) -> None:
    """`scored` is the run's own evaluation, and `records` are the monologues to write."""
    template = (resources.files("imrag.exporting") / "card.md").read_text(encoding="utf-8")
    card = Environment(trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True).from_string(template)
    config = shareable(config)
    shared = {
        "version": __version__,
        "data": yaml.safe_dump(config["data"], sort_keys=False, allow_unicode=True),
        "config": yaml.safe_dump(config, sort_keys=False, allow_unicode=True),
        "metrics": scored and scored.metrics,
        "names": _METRICS,
        "caveats": caveats,
    }
    for name, role in roles.items():
        described = _SAVERS.get(name, _language_model)(role, folder / name)
        base = weights_of(role).name
        base = None if is_local_path(base) else base
        text = card.render(role=name, base=base, **described, **shared)
        (folder / name / "README.md").write_text(text, encoding="utf-8")
    if rows := list(examples(records, roles)):
        Dataset.from_list(rows).to_parquet(folder / "monologues.parquet")
    (folder / "README.md").write_text(card.render(roles=list(roles), rows=len(rows), **shared), encoding="utf-8")


def _language_model(role: Any, folder: Path) -> dict[str, Any]:
    model: LanguageModel = weights_of(role)
    # An adapter names its base, and a local folder's path is of no use to others, nor theirs to know.
    adapter = save_pretrained(model, folder, merge=is_local_path(model.name))
    described: dict[str, Any] = {"adapter": adapter, "encoder_decoder": model.encoder_decoder}
    if not isinstance(role, Reasoner):
        return described
    notes = ["NOTE 1", "NOTE 2" * (role.name == "answerer")]
    rounds = [
        Round(query=f"QUERY {n}", candidates=(Hit(passage=passage, score=0),), kept=(passage,), note=note)
        for n, (passage, note) in enumerate(zip(_PASSAGES, notes, strict=True), 1)
    ]
    return described | {
        "prompt": role.render(Monologue(question=_QUESTION, rounds=rounds), str),
        "plans": isinstance(role, Planner),
        "chat": bool(model.tokenizer.inner.chat_template) and not model.encoder_decoder,
        "max_prompt_tokens": role.max_prompt_tokens,
        "max_new_tokens": role.max_new_tokens,
        "end_ids": sorted(model.end_ids),
    }


def _encoder(model: Ranker | SpanModel, folder: Path, others: str) -> None:
    """The weights outside the encoder go to the file `others`."""
    merged_copy(model.encoder).save_pretrained(folder)
    model.tokenizer.save_pretrained(folder)
    rest = {name: weight.detach() for name, weight in model.weights().items() if not name.startswith("encoder.")}
    save_file(rest, folder / others)


def _refiner(refiner: TrainedRefiner, folder: Path) -> dict[str, Any]:
    _encoder(refiner.model, folder, "cues.safetensors")
    search = Search(query="QUERY", question=_QUESTION, evidence=(_PASSAGES[0],))
    return {"pair": refiner.pair(search, _PASSAGES[1])}


def _reader(reader: SpanReader, folder: Path) -> dict[str, Any]:
    _encoder(reader.model, folder, "heads.safetensors")
    return {"window": reader.windows("QUERY", _PASSAGES[0])[0]}


_SAVERS: dict[str, Callable[[Any, Path], dict[str, Any]]] = {"refiner": _refiner, "reader": _reader}
