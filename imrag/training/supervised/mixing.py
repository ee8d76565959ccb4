"""Chooses how many questions of each benchmark and kind a stage trains on."""

from collections.abc import Hashable, Mapping, Sequence

from imrag.data.splits import balanced, labels_of
from imrag.errors import ConfigError
from imrag.types import Benchmark, Example, Labels


def mixed(examples: Sequence[Example], counts: Mapping[str, int], repeats: int = 1) -> list[Example]:
    """Takes `counts` questions of each benchmark that it names, and all of the others.

    Rare kinds get more than their share, and a question is taken at most `repeats` times. Those with derivations lead.
    """
    if unknown := [name for name in counts if name not in list(Benchmark)]:
        raise ConfigError(f"questions.{unknown[0]}: choose from {', '.join(Benchmark)}")
    groups: dict[Benchmark, list[Example]] = {}
    for example, labels in sorted(zip(examples, labels_of(examples), strict=True), key=lambda p: not p[1].derivations):
        groups.setdefault(labels.benchmark, []).append(example)
    taken = (
        balanced(group * repeats, _kind)[: counts[name]] if name in counts else group for name, group in groups.items()
    )
    return [example for group in taken for example in group]


def _kind(example: Example, labels: Labels) -> Hashable:
    """A question of inference, such as who is somebody's father-in-law, is named by all of its relations."""
    relations = [relation for _, relation, _ in labels.triples]
    return example.type, *(relations if example.type == "inference" else relations[-1:])
