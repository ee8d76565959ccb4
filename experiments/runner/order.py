"""The order of a recipe's stages, from the stages that each says it comes after."""

from graphlib import CycleError, TopologicalSorter

from imrag.errors import ConfigError
from imrag.loading.components import checked
from imrag.runtime.runs import Config

# Our configs name these in `after`, and a user may still delete one with ~stages.NAME.
_OWN = ("before_training", "warmup", "after_warmup", "ppo", "refiner", "reader", "critic", "critic_test", "annotation")


def in_order(stages: Config) -> list[str]:
    """Each stage runs as soon as those before it have, and `eval` as late as it can."""
    listed = list(stages)
    sorter = TopologicalSorter({name: _predecessors(name, stages) for name in listed})
    try:
        sorter.prepare()
    except CycleError as error:
        raise ConfigError(f"these stages each come after the one before: {', '.join(error.args[1])}") from error
    order: list[str] = []
    ready: set[str] = set()
    while sorter.is_active():
        ready.update(sorter.get_ready())
        # An added stage is listed last, so this puts it directly after the stage that it names.
        order.append(max(ready, key=lambda name: (name != "eval", listed.index(name))))
        ready.remove(order[-1])
        sorter.done(order[-1])
    return order


def _predecessors(name: str, stages: Config) -> list[str]:
    """A stage that names none comes after all that are listed before it."""
    node, listed = stages[name], list(stages)
    named = checked(f"stages.{name}.after", node.get("after", []) if isinstance(node, dict) else [], list[str])
    if unknown := [other for other in named if other not in (*listed, *_OWN)]:
        raise ConfigError(f"stages.{name}.after: there is no stage '{unknown[0]}'; choose from: {', '.join(listed)}")
    earlier = [] if name == "eval" else [other for other in listed[: listed.index(name)] if other != "eval"]
    return [other for other in named if other in stages] or earlier
