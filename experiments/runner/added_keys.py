"""Lets a run resume although the configs have gained keys since it began."""

from copy import deepcopy
from functools import reduce
from typing import Any

from imrag.runtime.runs import Config

_ADDED: dict[str, Any] = {
    "precision": "auto",
    "encoding": None,
    "data.columns": dict.fromkeys(("id", "question", "answer", "gold")),
    "data.types": None,
    "agent.runners_up": 0,
    "answerer.prompt": "released",
    "refiner.prompt": "rank_vicuna",
    **{f"{role}.extra_body": {} for role in ("questioner", "answerer", "refiner")},
    "retriever.tokenizer": 2,
    "retriever.sparse.tokenizer": 2,
    "reward.gold_rank.spread": 10.0,
}
"""Each key has the value that our configs give it. Without the key, the code does what it did before."""


def as_it_began(config: Config, saved: Config) -> Config:
    """Drops the added keys that the saved run lacks, unless the user has changed them."""
    config = deepcopy(config)
    for key, default in _ADDED.items():
        *path, name = key.split(".")
        now, then = (reduce(lambda node, step: node.get(step) or {}, path, side) for side in (config, saved))
        if name in now and name not in then and now[name] in (default, None):
            del now[name]
    return config
