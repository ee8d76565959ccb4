import random

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from imrag.experiments.runner.order import in_order

RECIPE = ["before_training", "warmup", "after_warmup", "ppo", "refiner", "answerer"]


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ([], [*RECIPE[:2], "reader", "refiner", "answerer", "ppo", "after_warmup", "eval"]),
        (["agent=im_rag"], [*RECIPE, "eval"]),
        (["agent=self_rag"], [*RECIPE, "critic", "critic_test", "annotation", "generator", "eval"]),
        (["+stages.mine.enabled=true"], [*RECIPE, "mine", "eval"]),
        (["+stages.mine.after=[eval]"], [*RECIPE, "eval", "mine"]),
        (["+stages.mine.after=[ppo]"], [*RECIPE[:4], "mine", *RECIPE[4:], "eval"]),
        (["stages.refiner.after=[warmup]"], [*RECIPE[:2], "refiner", "after_warmup", "ppo", "answerer", "eval"]),
        (["~stages.ppo"], [*RECIPE[:3], *RECIPE[4:], "eval"]),
    ],
)
def test_a_stage_runs_directly_after_those_that_it_names(succeeds, overrides, expected):
    assert in_order(yaml.safe_load(succeeds("train", *overrides, "--cfg", "job").out)["stages"]) == expected


@given(st.integers(1, 8), st.integers())
def test_no_stage_runs_before_one_that_it_names(count, seed):
    rng, names = random.Random(seed), [f"s{number}" for number in range(count)]
    stages = {name: {"after": rng.sample(names[:n], rng.randint(0, n))} for n, name in enumerate(names)}
    order = in_order(stages)
    assert sorted(order) == names
    assert all(order.index(other) < order.index(name) for name, node in stages.items() for other in node["after"])


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("stages.ppo.after=[warmpu]", "stages.ppo.after: there is no stage 'warmpu'"),
        ("stages.ppo.after=warmup", "stages.ppo.after=warmup: input should be a valid list"),
        ("stages.ppo.after=[refiner]", "each come after the one before: "),
    ],
)
def test_an_order_that_cannot_be_is_refused(fails, override, message):
    assert message in fails("train", "experiment=demo", override)
