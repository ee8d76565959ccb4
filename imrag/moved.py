"""Forwards the public names that have moved. Saved runs and users' programs still use the old ones."""

import sys
from functools import partial
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MOVED = {
    "imrag.agents.tok_rag.TokAnswerer": "imrag.agents.tok_rag.agent.TokAnswerer",
    "imrag.agents.tok_rag.TokRAG": "imrag.agents.tok_rag.agent.TokRAG",
    "imrag.data.corpus.Corpus": "imrag.index.corpus.Corpus",
    "imrag.data.corpus.distractor": "imrag.index.corpus.distractor",
    "imrag.data.corpus.fullwiki": "imrag.index.corpus.fullwiki",
    "imrag.data.corpus.pooled": "imrag.index.corpus.pooled",
    "imrag.data.hotpotqa.load": "imrag.index.questions.load",
    "imrag.experiments.evaluation_stage.Evaluate": "imrag.experiments.stages.evaluate.Evaluate",
    "imrag.experiments.refiner_stage.TrainRefiner": "imrag.experiments.stages.refiner.TrainRefiner",
    "imrag.experiments.tok_rag_study.Study": "imrag.agents.tok_rag.study.Study",
    "imrag.experiments.training_stages.Reinforce": "imrag.experiments.stages.reinforce.Reinforce",
    "imrag.experiments.training_stages.TuneAnswerer": "imrag.experiments.stages.answerer.TuneAnswerer",
    "imrag.experiments.training_stages.Warmup": "imrag.experiments.stages.warmup.Warmup",
    "imrag.types.Decision": "imrag.agents.self_rag.paths.Decision",
    "imrag.types.Dispute": "imrag.agents.tok_rag.arbitration.Dispute",
    "imrag.types.Segment": "imrag.agents.self_rag.paths.Segment",
}
"""Maps each name's first path to its path today."""

_FIRST = {now: first for first, now in MOVED.items()}


def forward(module: str, name: str) -> Any:
    """Serves as the `__getattr__` of a module that names have left."""
    if f"{module}.{name}" not in MOVED:
        raise AttributeError(f"module '{module}' has no attribute '{name}'")
    home, _, name = MOVED[f"{module}.{name}"].rpartition(".")
    return getattr(import_module(home), name)


def with_first_paths(config: Any) -> Any:
    """Configs are hashed and compared under these, so that a run still resumes after a component has moved."""
    if isinstance(config, dict):
        return {key: with_first_paths(value) for key, value in config.items()}
    return _FIRST.get(config, config) if isinstance(config, str) else config


class _FormerModules(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        return ModuleSpec(name, self) if any(first.rpartition(".")[0] == name for first in MOVED) else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(forward, module.__name__)


# It comes last, so it is asked only for modules that have no file.
sys.meta_path.append(_FormerModules())
