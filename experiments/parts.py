"""The components of a run. Each is built once, when first needed.

A component gets another by naming it as an argument: an agent with no `questioner` argument never loads one.
"""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from imrag.addresses import is_served
from imrag.data import beir
from imrag.data.corpus import Corpus
from imrag.data.splits import Splits
from imrag.errors import ConfigError
from imrag.refiners.chain import Chain
from imrag.refiners.passthrough import PassThrough
from imrag.retrieval.remote import Remote
from imrag.runs import Config, flatten
from imrag.training.reward_mix import RewardMix

from .components import arguments, checked, parameters_of, target_of

if TYPE_CHECKING:
    from imrag.models.pool import Models

SHARED = ("data", "corpus", "retriever", "refiner", "questioner", "answerer")
GROUPS = (*SHARED, "agent", "reward", "algorithm")
HARDWARE: dict[str, Any] = {
    "device": str,
    "dtype": Literal["auto", "float32", "bfloat16"],
    "gradient_checkpointing": bool | Literal["auto"],
    "fsdp": bool,
}
_SUPPLIED = frozenset({*SHARED, "models", "cache", "index"})
# These weigh the Refiner's scores. So they are off in a stage without it, which a change to them then leaves reusable.
_NEED_A_REFINER = ("beam", "beam_margin", "read")


class Parts:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.seed: int = config["seed"]
        self.cache = Path(config["cache"]).expanduser()
        index = checked("index", config["index"], str | None)
        self._built: dict[str, Any] = {
            "cache": self.cache,
            "index": None if index is None else Path(index).expanduser(),
        }

    @cached_property
    def models(self) -> "Models":
        from imrag.models.pool import Models

        return Models(cache=self.cache, seed=self.seed, **self.hardware())

    def hardware(self) -> dict[str, Any]:
        return {key: checked(key, self.config[key], kind) for key, kind in HARDWARE.items()}

    @property
    def data(self) -> Splits:
        data: Splits = self.get("data")
        return data

    @property
    def corpus(self) -> Corpus:
        corpus: Corpus = self.get("corpus")
        return corpus

    def get(self, group: str) -> Any:
        if group == "models":
            return self.models
        if group == "corpus" and group not in self._built and self.searches_a_server:
            # The pool would lend its titles to the Refiner, and so gold passages that the server may lack.
            return self.get("retriever").corpus
        if group not in self._built:
            self._built[group] = self.build(group, self.config[group])
        return self._built[group]

    @property
    def searches_a_server(self) -> bool:
        return self._built["index"] is None and target_of("retriever", self.config["retriever"]) is Remote

    def provide(self, group: str, component: Any) -> None:
        self._built[group] = component

    def has(self, group: str) -> bool:
        return group in self._built

    def build(self, key: str, node: Config, **given: Any) -> Any:
        """A null `_target_` stands for no component, as in `answerer=none`."""
        if _is_absent(node):
            return None
        settings = {
            name: self._inner(f"{key}.{name}", value) for name, value in arguments(key, node, _SUPPLIED).items()
        }
        wanted = [name for name in parameters_of(key, node) if name in _SUPPLIED and name not in settings]
        return target_of(key, node)(**settings, **{n: given[n] if n in given else self.get(n) for n in wanted})

    def _inner(self, key: str, value: Any) -> Any:
        """A setting may hold components of its own, as a chain holds its steps."""
        if not isinstance(value, dict):
            return value
        if "_target_" in value:
            return self.build(key, value)
        return {name: self._inner(f"{key}.{name}", inner) for name, inner in value.items()}

    def trained_part(self, role: str) -> Any:
        """The component that holds a role's weights. In a chain, the first step: it sees the Retriever's hits."""
        part = self.get(role)
        while isinstance(part, Chain) and part.steps:
            part = part.steps[0]
        return part

    def takes(self, group: str) -> list[str]:
        """The other components that this one is built on, less those that it brings along itself."""
        nodes = [node for _, node in self.reward_terms().values()] if group == "reward" else [self.config[group]]
        names = (name for node in nodes for name in parameters_of(group, node) if name in SHARED and name not in node)
        return list(dict.fromkeys(names))

    def agent(self, *, refined: bool = True, answering: bool = True) -> Any:
        given = ({} if refined else {"refiner": PassThrough()}) | ({} if answering else {"answerer": None})
        return self.build("agent", self.agent_node(refined=refined), **given)

    def agent_node(self, *, refined: bool) -> Config:
        return {key: value for key, value in self.config["agent"].items() if refined or key not in _NEED_A_REFINER}

    def reward_terms(self) -> dict[str, tuple[float, Config]]:
        """Each term's weight and node. A term of weight 0 is as good as absent."""
        terms = {}
        for name, node in self.config["reward"].items():
            if not isinstance(node, dict) or node.get("weight") != 0:
                target_of(f"reward.{name}", node)
            if weight := checked(f"reward.{name}.weight", node.get("weight", 1.0), float):
                terms[name] = weight, {key: value for key, value in node.items() if key != "weight"}
        return terms

    @cached_property
    def rewards(self) -> RewardMix:
        terms = self.reward_terms().items()
        return RewardMix({name: (weight, self.build(f"reward.{name}", node)) for name, (weight, node) in terms})

    def check(self) -> None:
        """Find every bad key and value without building anything."""
        self.hardware()
        nodes = {group: self.config[group] for group in GROUPS if group != "reward"}
        nodes |= {f"reward.{name}": node for name, (_, node) in self.reward_terms().items()}
        for key, node in nodes.items():
            if not _is_absent(node):
                self.check_component(key, node)
            elif key != "answerer":
                raise ConfigError(f"{key}._target_ must be set")
        if "check" in self.config and not _is_absent(self.config["check"]):
            self.check_component("check", self.config["check"])
        stages = self.config.get("stages", {}).items()
        nodes |= {f"stages.{n}": node for n, node in stages if isinstance(node, dict) and node.get("enabled", True)}
        for key, node in nodes.items():
            if not _is_absent(node):
                self._check_internals(key, target_of(key, node))

    def _check_internals(self, key: str, target: Any) -> None:
        role = getattr(target, "needs_internals", None)
        if role is not None and is_served(self.config[role]) and role in (*self.takes("agent"), *self.takes("reward")):
            instead = f", or set {key}.enabled=false" if key.startswith("stages.") else ""
            raise ConfigError(
                f"{key} ({target.__name__}) needs the {role}'s weights or token probabilities, which a server "
                f"does not give; choose a local {role}{instead}"
            )

    @staticmethod
    def check_component(key: str, node: Config) -> None:
        target_of(key, node)
        for inner_key, inner in components_in(key, node):
            arguments(inner_key, inner, _SUPPLIED)


def components_in(key: str, node: Any) -> Iterator[tuple[str, Config]]:
    """The node if it names a component, and every component inside it."""
    if isinstance(node, dict) and not _is_absent(node):
        if "_target_" in node:
            yield key, node
        for name, inner in node.items():
            yield from components_in(f"{key}.{name}", inner)


def local_models(node: Config) -> dict[str, str]:
    """Each Hub name or folder in the node, under its dotted key."""
    leaves = dict(flatten(node))
    named = {key: value for key, value in leaves.items() if key.endswith(".model") and value}
    return {key: value for key, value in named.items() if f"{key.removesuffix('model')}url" not in leaves}


def resolve_paths(config: Config) -> None:
    """Make local paths absolute, so that a saved config finds its files from any working directory."""
    paths = [(config.get("data"), key) for key in ("train", "eval", "aliases")]
    paths += [(config.get("corpus"), "path"), (config, "index")]
    paths += [(node, "model") for _, node in components_in("", config) if not is_served(node)]
    for node, key in paths:
        if isinstance(node, dict) and isinstance(node.get(key), str):
            path = Path(node[key]).expanduser()
            # A folder called "train" does not stand for the Hub's split of that name.
            is_questions = path.is_file() or (path.is_dir() and beir.folder_of(path) is not None)
            if {"model": path.is_dir(), "train": is_questions, "eval": is_questions}.get(key, path.exists()):
                node[key] = str(path.resolve())


def _is_absent(node: Config) -> bool:
    return isinstance(node, dict) and node.get("_target_", "") is None
