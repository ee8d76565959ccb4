"""Builds an agent for new questions, with no data set, for `imrag ask`, `imrag serve` and `imrag.load`."""

from collections.abc import Sequence
from importlib import resources
from os import PathLike, fspath
from typing import cast

import yaml

from imrag.assistant.asking import Assistant
from imrag.errors import ConfigError
from imrag.index.corpus import from_index
from imrag.index.folder import Index
from imrag.index.writer import recorded_source
from imrag.loading.components import is_absent, validate_component, with_defaults
from imrag.loading.compose import composed_for, resolved
from imrag.loading.parts import Parts
from imrag.loading.saved_runs import conclusion_of, load_weights, trained_weights
from imrag.runtime.progress import quiet_libraries
from imrag.runtime.runs import Config


def parts_for_questions(config: Config, sharing: Parts | None = None) -> Parts:
    """An index takes the place of the run's corpus, whose files may have stayed on another machine.

    `sharing` lends the models that it has loaded and that do not depend on the index.
    """
    parts = Parts(config | {"reward": {}, "check": _fitted_check(config)})
    parts.validate()
    if wants_pictures := "vision" in config and not is_absent(config["vision"]):
        validate_component("vision", config["vision"])
    if sharing is not None:
        roles = [role for role in ("questioner", "answerer") if {*parts.takes(role)} <= {"answerer"}]
        vars(parts).update({name: part for name, part in vars(sharing).items() if name in ("models", "check", *roles)})
    if parts.index is not None:
        parts.corpus = from_index("index", Index(parts.index))
    elif (
        config["run"] in (None, "pretrained")
        and not parts.searches_a_server
        and {"retriever", "corpus"} & {*parts.takes("agent")}
    ):
        raise ConfigError("name what to search: index=DIR, which `imrag index PATH out=DIR` makes, or retriever=remote")
    elif config["run"] not in (None, "pretrained") and parts.corpus.scopes is not None:
        raise ConfigError("the run's corpus=distractor has passages only for its own questions; add index=DIR")
    if wants_pictures and (parts.index is None or not cast(Index, parts.corpus.index).picture_encoder):
        raise ConfigError("`vision` needs an index with pictures: imrag index PATH out=DIR pictures=true")
    return parts


def _fitted_check(config: Config) -> Config:
    """A run may have fitted the check's weights. They give way to a user's own."""
    check: Config = config["check"]
    fitted = config["run"] and conclusion_of(config["run"]).get("weights")
    return (
        check | {"weights": fitted}
        if fitted and check.get("weights") == _shipped("check/calibrated")["weights"]
        else check
    )


def assistant_of(parts: Parts) -> Assistant:
    takes = parts.takes("agent")
    if "data" in takes or ("retriever" in takes and "data" in parts.takes("retriever")):
        raise ConfigError("this agent searches by the labels, which a new question does not have")
    weights = trained_weights(parts.config)
    if "answerer" in takes and not {"answerer", "drafter"} & {trained.role for trained in weights}:
        parts.models.untrained.add("answerer")
    agent = parts.agent()
    load_weights(parts, weights)
    index = vars(parts).get("corpus") and parts.corpus.index
    if not index:
        return Assistant(agent, parts.check)
    # The default stays out of the composed config, since only an index with pictures has a use for it.
    reads = index.pictures and "retriever" in takes
    pictures = parts.build("vision", parts.config.get("vision") or _shipped("vision/smolvlm")) if reads else None
    return Assistant(agent, parts.check, index.files, recorded_source(index.name), pictures, index.encoding)


def _shipped(option: str) -> Config:
    return dict(with_defaults(yaml.safe_load((resources.files("imrag.conf") / f"{option}.yaml").read_text("utf-8"))))


def load(
    run: str | PathLike[str] | None = None, *, index: str | PathLike[str] | None = None, overrides: Sequence[str] = ()
) -> Assistant:
    """Returns a trained run's agent, or else the one that comes with imrag. `overrides` are those of `imrag ask`."""
    paths = [f"{key}={fspath(path)}" for key, path in (("run", run), ("index", index)) if path is not None]
    settings = [overrides] if isinstance(overrides, str) else overrides
    with composed_for("ask", [*paths, *settings]) as composed, quiet_libraries():
        return assistant_of(parts_for_questions(resolved(composed, also=["vision"])))
