"""Builds the agent that searches for the training stages, and lists what its evidence depends on."""

from typing import Any, cast

from imrag.data.splits import fingerprint
from imrag.errors import ConfigError
from imrag.protocols import SearchingAgent
from imrag.reasoner.questioner import Questioner

from ..runner.parts import Parts

CHUNK = 64


def search_inputs(parts: Parts, *, refined: bool) -> dict[str, Any]:
    """Lists what decides the evidence that the agent gathers."""
    groups = [group for group in parts.takes("agent") if group != "answerer" and (refined or group != "refiner")]
    inputs = {group: parts.config[group] for group in groups} | {"agent": parts.agent_node(refined=refined)}
    return inputs | {"corpus": parts.corpus.hash, "train": fingerprint(parts.data.train)}


def has_trainable_questioner(parts: Parts, *, refined: bool) -> bool:
    """One that would never act is an error."""
    if "questioner" not in parts.takes("agent") or not isinstance(parts.questioner, Questioner):
        return False
    agent = parts.agent(refined=refined, answering=False)
    if not isinstance(agent, SearchingAgent):
        return False
    if agent.max_rounds == 1 and not agent.writes_first_query:
        raise ConfigError("with agent.max_rounds=1 the Questioner never acts; set agent.writes_first_query=true")
    return True


def searching_agent(parts: Parts, *, refined: bool) -> SearchingAgent:
    return cast(SearchingAgent, parts.agent(refined=refined, answering=False))
