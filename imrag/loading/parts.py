"""The components of a run. Each is built once, when first needed.

A component gets another by naming it as an argument: an agent with no `questioner` argument never loads one.
"""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar, cast

from imrag.data.splits import Splits
from imrag.errors import ConfigError
from imrag.formats.text import decoding
from imrag.index import questions
from imrag.index.corpus import Corpus
from imrag.loading.components import (
    SHARED,
    SUPPLIED,
    arguments,
    checked,
    components_in,
    is_absent,
    parameters_of,
    target_of,
    validate_component,
)
from imrag.protocols import Agent, Answering, Policy, Refiner, Retriever, RewardMix
from imrag.refiners.chain import Chain
from imrag.refiners.passthrough import PassThrough
from imrag.retrieval.remote import Remote
from imrag.runtime.addresses import is_served
from imrag.runtime.runs import Config, own_targets

if TYPE_CHECKING:
    from imrag.models.pool import Models
    from imrag.models.weights import Trainable
    from imrag.reasoner.calibrated import Calibrated
    from imrag.reasoner.check import Provenance

GROUPS = (*SHARED, "agent", "reward", "algorithm")
HARDWARE: dict[str, Any] = {
    "device": str,
    "precision": Literal["auto", "fp32"] | None,
    "dtype": Literal["auto", "float32", "bfloat16"],
    "gradient_checkpointing": bool | Literal["auto"],
    "fsdp": bool,
    "continuous_batching": bool | Literal["auto"],
    "trust_remote_code": bool,
}
# These weigh the Refiner's scores. So they are off in a stage without it, which a change to them then leaves reusable.
_NEED_A_REFINER = ("beam", "beam_margin", "read")


Component = TypeVar("Component")


def inner_roles(groups: Config) -> dict[str, Config]:
    """Returns the nodes that stand inside a group's and have weights of their own."""
    holders = {"reader": groups.get("refiner"), "drafter": groups.get("agent")}
    return {role: holder[role] for role, holder in holders.items() if isinstance(holder, dict) and role in holder}


def weights_of(part: Any) -> Any:
    """Returns the model whose weights a component trains."""
    return part.language_model if hasattr(type(part), "language_model") else part.model


class _Group(Generic[Component]):
    """An attribute that is built from the config group of its name when it is first used."""

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    def __get__(self, parts: "Parts", _: type) -> Component:
        component: Component = parts.build(self._name, parts.node(self._name))
        vars(parts)[self._name] = component
        return component


class Parts:
    """Stages from outside this package see the part of it that `imrag.stage.Parts` lists."""

    data: _Group[Splits] = _Group()
    retriever: _Group[Retriever] = _Group()
    refiner: _Group[Refiner] = _Group()
    questioner: _Group[Policy] = _Group()
    answerer: _Group[Answering | None] = _Group()
    algorithm: _Group[Any] = _Group()
    check: "_Group[Provenance | Calibrated | None]" = _Group()

    def __init__(self, config: Config) -> None:
        self.config = config
        self.seed: int = config["seed"]
        self.cache = Path(config["cache"]).expanduser()
        index = checked("index", config["index"], str | None)
        self.index = None if index is None else Path(index).expanduser()
        self.products: dict[str, Any] = {}

    def node(self, group: str) -> Config:
        """Returns the config that a group's component is built from."""
        node: Config = self.config.get(group, {"_target_": None})
        return node | {"train": None} if group == "data" and self._leaves_train_unused() else node

    def _leaves_train_unused(self) -> bool:
        """An evaluation needs the training set only for its paragraphs, its validation slice or a held-out share."""
        data, stages = self.config.get("data", {}), self.config.get("stages", {})
        if not (data.get("train") and data.get("eval")) or target_of("data", data) is not questions.load:
            return False
        if list(stages) != ["eval"] or stages["eval"].get("split", "eval") != "eval":
            return False
        # A user's own component may read it, as for few-shot examples.
        nodes = components_in("", {key: self.config.get(key) for key in (*GROUPS, "stages", "check")})
        for key, node in ((key[1:], node) for key, node in nodes if node["_target_"] not in own_targets()):
            if key.startswith("stages.") or "data" in parameters_of(key, node):
                return False
        corpus = self.config["corpus"]
        return self.index is not None or self.searches_a_server or "data" not in parameters_of("corpus", corpus)

    @cached_property
    def models(self) -> "Models":
        from imrag.models.pool import Models

        return Models(cache=self.cache, seed=self.seed, **self.hardware())

    def hardware(self) -> dict[str, Any]:
        return {key: checked(key, self.config.get(key), kind) for key, kind in HARDWARE.items()}

    @cached_property
    def corpus(self) -> Corpus:
        # The pool would lend its titles to the Refiner, and so gold passages that the server may lack.
        if self.searches_a_server:
            return cast(Remote, self.retriever).corpus
        return cast(Corpus, self.build("corpus", self.config["corpus"]))

    @cached_property
    def drafter(self) -> Any:
        """It can be trained, so it outlives the agent that holds it."""
        return self.build("agent.drafter", self.config["agent"]["drafter"])

    @property
    def searches_a_server(self) -> bool:
        return self.index is None and target_of("retriever", self.config["retriever"]) is Remote

    def build(self, key: str, node: Config, **given: Any) -> Any:
        """A null `_target_` stands for no component, as in `answerer=none`."""
        if is_absent(node):
            return None
        settings = {name: self._inner(f"{key}.{name}", value) for name, value in arguments(key, node).items()}
        wanted = [name for name in parameters_of(key, node) if name in SUPPLIED and name not in settings]
        # A model that cannot be loaded should fail before an index is built.
        wanted.sort(key=lambda name: name != "questioner")
        with decoding(self.config.get("encoding")):
            return target_of(key, node)(**settings, **{n: given[n] if n in given else getattr(self, n) for n in wanted})

    def _inner(self, key: str, value: Any) -> Any:
        """A setting may hold components of its own, as a chain holds its steps."""
        if not isinstance(value, dict):
            return value
        if "_target_" in value:
            return self.drafter if key == "agent.drafter" else self.build(key, value)
        return {name: self._inner(f"{key}.{name}", inner) for name, inner in value.items()}

    def trained_part(self, role: str) -> object:
        """Returns the component that holds a role's weights. A chain's first step is the one that is trained."""
        if role == "reader" and role not in self.products:
            return cast(Any, self.trained_part("refiner")).reader
        part = self.products[role] if role in self.products else getattr(self, role)
        while isinstance(part, Chain) and part.steps:
            part = part.steps[0]
        return part

    def weights(self, role: str) -> "Trainable":
        return cast("Trainable", weights_of(self.trained_part(role)))

    def takes(self, group: str) -> list[str]:
        """Returns the other components that this one is built on, less those that it brings along itself."""
        nodes = [node for _, node in self.reward_terms().values()] if group == "reward" else [self.config[group]]
        names = (name for node in nodes for name in parameters_of(group, node) if name in SHARED and name not in node)
        return list(dict.fromkeys(names))

    def roles(self) -> dict[str, Config]:
        """Returns the node of each part that the agent is built on."""
        nodes = {group: self.config[group] for group in self.takes("agent")}
        return nodes | inner_roles(nodes | {"agent": self.config["agent"]})

    def agent(self, *, refined: bool = True, answering: bool = True) -> Agent:
        given = ({} if refined else {"refiner": PassThrough()}) | ({} if answering else {"answerer": None})
        return cast(Agent, self.build("agent", self.agent_node(refined=refined), **given))

    def agent_node(self, *, refined: bool) -> Config:
        return {key: value for key, value in self.config["agent"].items() if refined or key not in _NEED_A_REFINER}

    def reward_terms(self) -> dict[str, tuple[float, Config]]:
        """Returns each term's weight and node. A term of weight 0 is as good as absent."""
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

    def validate(self) -> None:
        """Find every bad key and value without building anything."""
        self.hardware()
        nodes = {group: self.config[group] for group in GROUPS if group != "reward"}
        nodes |= {f"reward.{name}": node for name, (_, node) in self.reward_terms().items()}
        for key, node in nodes.items():
            if not is_absent(node):
                validate_component(key, node)
            elif key != "answerer":
                raise ConfigError(f"{key}._target_ must be set")
        if "check" in self.config and not is_absent(self.config["check"]):
            validate_component("check", self.config["check"])
        stages = self.config.get("stages", {}).items()
        nodes |= {f"stages.{n}": node for n, node in stages if isinstance(node, dict) and node.get("enabled", True)}
        for key, node in nodes.items():
            if not is_absent(node):
                self._check_internals(key, target_of(key, node))

    def _check_internals(self, key: str, target: Any) -> None:
        role = getattr(target, "needs_internals", None)
        if role is not None and is_served(self.config[role]) and role in (*self.takes("agent"), *self.takes("reward")):
            instead = f", or set {key}.enabled=false" if key.startswith("stages.") else ""
            raise ConfigError(
                f"{key} ({target.__name__}) needs the {role}'s weights or token probabilities, which a server "
                f"does not give; choose a local {role}{instead}"
            )
