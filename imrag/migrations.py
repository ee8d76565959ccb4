"""Brings the records that an earlier release stored up to date, as they are read. The files stay as they are."""

from typing import Any

Record = dict[str, Any]

_FIXED = "imrag.reasoner.fixed_queries.FixedQueries"
_RENAMED = {
    "imrag.agents.speculative_rag.Drafter": "imrag.models.generator.TextGenerator",
    "imrag.agents.tok_rag.TokAnswerer": "imrag.agents.tok_rag.agent.TokAnswerer",
    "imrag.agents.tok_rag.TokRAG": "imrag.agents.tok_rag.agent.TokRAG",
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
    "imrag.reasoner.leads.Leads": _FIXED,
    "imrag.reasoner.substitution.Substitution": _FIXED,
    "imrag.reasoner.questioner.Questioner": "imrag.reasoner.questioner.KeywordQuestioner",
    "imrag.reasoner.served.ServedAnswerer": "imrag.reasoner.answerer.Answerer",
    "imrag.reasoner.served.ServedQuestioner": "imrag.reasoner.prompted.PromptedQuestioner",
    "imrag.refiners.listwise.ServedListwiseRefiner": "imrag.refiners.listwise.ListwiseRefiner",
    "imrag.retrieval.writer.CachedWriter": "imrag.models.generator.TextGenerator",
}
TARGETS = frozenset(_RENAMED.values())

# By a component's class: what it did before it had these keys, and the keys that it has lost.
_ADDED: dict[str, Record] = {
    "BM25": {"tokenizer": 1},
    "RankBM25": {"tokenizer": 1},
    "GoldRank": {"spread": None},
    "Warmup": {"wrong_share": 0.25, "one_hop_share": 0.0},
    "Reinforce": {"drafts": False},
}
_REMOVED = {
    "Warmup": ("use_refiner", "late_share", "variation"),
    "TrainRefiner": ("monologues", "rounds"),
    "QuestionerWithNotes": ("show_queries",),
    "Calibrated": ("entailment",),
    **dict.fromkeys(("PPO", "GRPO", "AWR"), ("late_share",)),
}
_TAKING_NOTES = ("QuestionerWithNotes", "Planner")


def run_header(header: Record) -> Record:
    # Version 0.1 hashed itself, and keys that are gone, into each stage's key.
    return {"keeps_stage_keys": str(header.get("imrag")).startswith("0.1.")} | header


def run_config(config: Record) -> Record:
    # The first release had no `precision`, and computed in fp32.
    config = {"precision": None, "encoding": None, "tracker": None, "share_text": False, **_components(config)}
    if _class_of(agent := config.get("agent", {})) == "IMRAG":
        agent.setdefault("acts_at_cap", _class_of(agent.get("questioner", config.get("questioner"))) in _TAKING_NOTES)
    return config


def stage_summary(summary: Record) -> Record:
    return {"checksums": {}, "family": summary["key"]} | summary


def checkpoint_mark(text: str) -> str:
    """The first release left the mark empty."""
    return text or '{"checksums": {}}'


def index_catalogue(catalogue: Record) -> Record:
    return {"parser": 1} | catalogue | {"retrievers": list(map(_components, catalogue["retrievers"]))}


def is_unsealed(last_entry: object) -> bool:
    """The first release ended a parsed document with its passages, and no hash."""
    return isinstance(last_entry, list)


def _components(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    node = {key: _components(value) for key, value in node.items()}
    if isinstance(target := node.get("_target_"), str):
        node["_target_"] = _RENAMED.get(target, target)
    name = _class_of(node)
    node |= {key: value for key, value in _ADDED.get(name, {}).items() if key not in node}
    return {key: value for key, value in node.items() if key not in _REMOVED.get(name, ())}


def _class_of(node: Any) -> str:
    """Returns the name of one of our own components, or nothing."""
    target = str(node.get("_target_")) if isinstance(node, dict) else ""
    return target.rpartition(".")[2] if target.startswith("imrag.") else ""
