"""Pays saved monologues a reward that only some of a report's systems were evaluated with."""

from collections.abc import Sequence

from imrag.errors import ConfigError
from imrag.evaluation.records import REWARD
from imrag.loading.components import with_defaults
from imrag.loading.parts import Parts
from imrag.loading.saved_runs import incidental_defaults
from imrag.reporting.systems import System
from imrag.runtime.runs import INCIDENTAL_KEYS, Run


def pay_everyone(systems: Sequence[System], metric: str, *, trust: bool) -> None:
    """Builds the reward and loads the labels as the first run that has the reward did."""
    name, seeds = metric.removeprefix(REWARD), [seed for system in systems for seed in system.seeds]
    paid = [seed for seed in seeds if any(metric in record.metrics for record in seed.results.records)]
    source = next((Run(seed.folder) for seed in paid if Run(seed.folder).exists), None)
    unpaid = [seed for seed in seeds if all(seed is not other for other in paid)]
    if source is None or not unpaid:
        return
    config = with_defaults(source.config(trust=trust))
    config |= {key: value for key, value in incidental_defaults().items() if key in INCIDENTAL_KEYS}
    parts = Parts(config | {"reward": {name: config["reward"][name]}})
    if parts.takes("reward"):
        raise ConfigError(
            f"{metric} asks its run's own {parts.takes('reward')[0]}; evaluate each system with that reward"
        )
    labels = {example.question: example.labels for example in (*parts.data.validation, *parts.data.eval)}
    for record in (record for seed in unpaid for record in seed.results.records):
        if known := labels.get(record.monologue.question):
            record.metrics[metric] = parts.rewards([record.monologue], [known])[0][name].total
