"""An experiment that did not happen says so: in a run's last lines, and in every report."""

import csv
from dataclasses import replace

import pytest

from helpers import load, official, tiny_recipe, write
from imrag.data.encyclopedia import generate
from imrag.evaluation.lines import to_line
from imrag.evaluation.results import write_results
from imrag.reporting.caveats import of_run
from imrag.runtime.files import write_json, write_jsonl
from imrag.runtime.runs import Run
from imrag.types import StopReason, Usage
from reports import RIGHT, evaluation, records

FLAT, UPDATED = {"flat_groups": 1.0}, {"flat_groups": 0.5, "grad_norm": 0.3}


def with_ppo(folder, best_step, steps):
    run = Run(folder)
    run.create("train", {"stages": {}}, ["ppo"])
    write_json(run.stage("ppo") / "stage.json", {"best_step": best_step})
    write_jsonl(run.stage("ppo") / "log.jsonl", [{"step": n, "return": 0.0} | row for n, row in enumerate(steps, 1)])
    return run


@pytest.mark.parametrize(
    ("best_step", "steps", "said"),
    [
        (None, [FLAT, FLAT], ["every group of samples was flat"]),
        (None, [UPDATED | {"grad_norm": float("nan")}], ["made no update"]),
        (0, [UPDATED, UPDATED], ["kept the weights that it began with"]),
        (1, [FLAT, UPDATED], ["kept the weights that it began with"]),
        (2, [FLAT, UPDATED], []),
        (None, [UPDATED, FLAT], []),
    ],
)
def test_a_stage_that_learned_nothing_is_told_from_one_that_did(tmp_path, best_step, steps, said):
    found = of_run(with_ppo(tmp_path, best_step, steps))
    assert all(phrase in caveat.text for phrase, caveat in zip(said, found, strict=True))


def test_every_format_of_a_report_carries_the_caveats(succeeds, tmp_path):
    evaluation(tmp_path / "sound", [RIGHT] * 8)
    with_ppo(evaluation(tmp_path / "idle", [RIGHT] * 8), 0, [UPDATED])
    invalid, cut = {"stop": StopReason.INVALID_ACTION}, {"usage": Usage(prompts=1, trimmed_prompts=1)}
    for name, change, count in [("invalid", invalid, 8), ("cut", cut, 4), ("nicked", cut, 1)]:
        played = records([RIGHT] * 8)
        for record in played[:count]:
            record.monologue = replace(record.monologue, **change)
        write_results(tmp_path / name, map(to_line, played), {"setting": {"corpus_hash": "pool"}})
    names, outs = ["sound", "idle", "invalid", "cut", "nicked"], ["t.md", "t.csv", "t.tex", "t.html", "t.svg"]
    printed = succeeds("report", *names, *(f"--out={out}" for out in outs)).out
    assert [f" {name} ‡ " in f" {printed} ".replace("\n", " ") for name in names] == [False, True, True, True, False]
    for text in (printed, *((tmp_path / out).read_text(encoding="utf-8") for out in outs)):
        assert all(said in text for said in ("never improved", "8 of 16 actions", "4 of 8 questions", "some prompts"))
    with (tmp_path / "t.csv").open(encoding="utf-8") as file:
        assert [bool(row["caveats"]) for row in csv.DictReader(file)] == [False, True, True, True, True]


def test_a_run_ends_with_its_caveats_and_its_evaluations_keep_them(tiny, succeeds, fails, tmp_path):
    rows = list(map(official, generate(train_size=5, validation=0).train))
    again = [row | {"_id": f"dev{n}", "question": row["question"].upper()} for n, row in enumerate(rows[:2])]
    files = [write(tmp_path / "train.json", rows[:4]), write(tmp_path / "dev.json", [*again, rows[4]])]
    recipe = [override for override in tiny_recipe(tiny, "t5") if not override.startswith("data.")]
    recipe += ["data=own", f"data.train={files[0]}", f"data.eval={files[1]}", "answerer.max_prompt_tokens=30"]
    recipe += ["stages.warmup.enabled=false", "stages.answerer.enabled=false"]
    printed = succeeds("train", *recipe, "algorithm.steps=1", "algorithm.min_reward_spread=99", "out=run")
    said = ["3 of 3 actions were invalid", "2 of the 3 evaluation questions", "max_prompt_tokens", "was flat"]
    assert all(phrase in line for phrase, line in zip(said, printed.err.splitlines()[-4:], strict=True))
    assert "after_training ‡" in printed.out

    printed = succeeds("eval", "run=run", "data.train=null", "reward=none", "out=later").err
    assert all(phrase in printed for phrase in said)
    succeeds("eval", "run=run", "checkpoint=untrained", "reward=none", "out=untrained")
    assert "seen_in_training" not in load(tmp_path / "untrained/metrics.json")
    assert "run=run has no stage 'answerer'" in fails("eval", "run=run", "ablation=no_answerer_tuning")


@pytest.mark.parametrize("change", ["ablation=no_ppo", "ablation=no_answerer_tuning", "+stages.ppo.enabled=false"])
def test_an_evaluation_without_a_run_has_no_stage_to_leave_out(fails, change):
    assert "trains nothing and no run=DIR is given" in fails("eval", change)
