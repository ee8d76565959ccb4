"""What the training stages ask of a run's parts."""

from typing import Any

from imrag.data.splits import fingerprint
from imrag.errors import ConfigError
from imrag.loading.parts import Parts
from imrag.reasoner.questioner import Questioner
from imrag.retrieval.search_loop import SearchLoop

CHUNK = 64


def search_inputs(parts: Parts, *, refined: bool) -> dict[str, Any]:
    """Lists what decides the evidence that the agent gathers."""
    groups = [group for group in parts.takes("agent") if group != "answerer" and (refined or group != "refiner")]
    inputs = {group: parts.config[group] for group in groups} | {"agent": parts.agent_node(refined=refined)}
    return inputs | {"corpus": parts.corpus.hash, "train": fingerprint(parts.data.train)}


def lacks_gold_passages(parts: Parts) -> bool:
    """With answers alone there is nothing to imitate, and PPO starts from the model as it is."""
    labels = [example.labels for example in parts.data.train]
    return bool(labels) and all(label is not None and not label.keys for label in labels)


def has_trainable_questioner(parts: Parts) -> bool:
    if "questioner" not in parts.takes("agent") or not isinstance(parts.questioner, Questioner):
        return False
    agent = parts.agent(refined=False, answering=False)
    if isinstance(agent, SearchLoop) and agent.max_rounds == 1 and not (agent.writes_first_query or agent.acts_at_cap):
        raise ConfigError("with agent.max_rounds=1 the Questioner never acts; set agent.writes_first_query=true")
    return isinstance(agent, SearchLoop)
