"""The benchmark's own sides, on tiny models. Counts are checked here, and never a time."""

from dataclasses import replace

import pytest

from benchmarks import __main__ as command
from benchmarks import evaluation, rl_step, training, turns
from helpers import FAMILIES, lines, monologue, passage, tiny_recipe

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("family", FAMILIES)
def test_batched_evaluation_predicts_what_the_plain_loop_predicts(tiny, succeeds, tmp_path, family):
    # Long enough for a tiny T5 to write queries.
    longer = ["stages.warmup.epochs=30", "questioner.max_new_tokens=32"]
    succeeds("train", *tiny_recipe(tiny, family), *longer, "stages.ppo.enabled=false", "out=run")
    plain = evaluation.side(command._config(["run=run"]), 12, loop=True)["predictions"]
    batched = evaluation.side(command._config(["run=run", "precision=auto"]), 12, loop=False)["predictions"]
    assert batched == plain
    evaluated = lines(tmp_path / "run/monologues.jsonl")
    assert [row[:2] for row in plain] == [(record["answer"], record["evidence_ids"]) for record in evaluated]
    assert any(len(queries) > 1 for *_, queries in plain)


@pytest.mark.parametrize("family", FAMILIES)
def test_shared_prompts_show_in_the_tokens_counted(tiny, models, family):
    monologues = [monologue([passage("Sky", "The sky is blue. " * 9)], question=f"which {n}?") for n in range(8)]
    case = replace(training.CASES[0], model=tiny[family], transitions=8, new_tokens=3)
    alone, shared = (training.job_for(replace(case, samples=count), monologues, models, 1) for count in (1, 4))
    each, once = (training.ours(job, "auto")["tokens"] for job in (alone, shared))
    # Sampling, the reference and the update each read a prompt.
    assert each > 3 * sum(map(len, alone["steps"][0]["prompts"]))
    assert once < each / 2


@pytest.mark.parametrize("trl", [None, {"micro_batch_size": 4}])
def test_both_sides_of_the_rl_step_take_every_step(tiny, trl):
    config = command._config(["experiment=demo", "data.train_size=8", "data.eval_size=8", "data.validation=2"])
    assert rl_step.side(config, tiny["llama"], 2, trl)["steps"] == 2


def test_sides_take_turns_and_a_row_has_the_median():
    order, times = [], {"peer": iter([4.0, 40.0, 2.0]), "ours": iter([9.0, 1.0, 2.0])}

    def side(name):
        return lambda: order.append(name) or {"seconds": next(times[name]), "peak_gb": 1.5, "answers": ["a", name]}

    rows = turns.count_matches(turns.compare({name: side(name) for name in times}, 8, 3), "answers")
    assert order == ["peer", "ours"] * 3
    assert rows == [
        {"name": "peer", "rate": 2.0, "ratio": 1.0, "peak_gb": 1.5, "same_answers": 2},
        {"name": "ours", "rate": 4.0, "ratio": 2.0, "peak_gb": 1.5, "same_answers": 1},
    ]
