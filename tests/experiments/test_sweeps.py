"""Ablations, and sweeps over them."""

import csv
import shutil

import pytest
from hydra import compose, initialize_config_module
from omegaconf import OmegaConf

from helpers import ROOT, lines, load, tiny_recipe
from imrag.experiments.cli import main
from imrag.loading.parts import Parts

pytestmark = pytest.mark.slow

ABLATIONS = sorted(path.stem for path in (ROOT / "conf/ablation").glob("*.yaml"))
CHEAP = ["eval", "data=encyclopedia", "data.train_size=20", "data.eval_size=8", "answerer=none", "reward=none"]


def composed(*overrides):
    with initialize_config_module("imrag.conf", version_base="1.3"):
        return OmegaConf.to_container(compose("train", list(overrides)), resolve=True)


@pytest.mark.parametrize("experiment", ["multihop_cpu", "paper"])
def test_every_ablation_changes_a_recipe_and_keeps_the_rest(experiment):
    recipe = composed(f"experiment={experiment}")
    for name in ABLATIONS:
        config = composed(f"experiment={experiment}", f"ablation={name}")
        Parts(config).validate()
        already = ["full", *["bm25_retriever", "no_answerer_tuning"] * (experiment == "multihop_cpu")]
        assert (config == recipe) == (name in already), name
        assert (config["questioner"], config["algorithm"]["steps"]) == (
            recipe["questioner"],
            recipe["algorithm"]["steps"],
        )


def test_rewards_combine_by_weight():
    config = composed("reward=[outcome,coverage]", "reward.answer.weight=0.3", "reward.repetition.weight=0")
    weights = {name: weight for name, (weight, _) in Parts(config).reward_terms().items()}
    assert weights == {"answer": 0.3, "coverage": 2.0, "round_cost": 0.25, "invalid_action": 0.5}


@pytest.fixture(scope="module")
def recipe(tiny, tmp_path_factory):
    """The command for a tiny run, and that run."""
    folder = tmp_path_factory.mktemp("recipe")
    arguments = ["train", *tiny_recipe(tiny, "t5"), "stages.answerer.monologues=8", f"cache={folder / 'cache'}"]
    assert main([*arguments, f"out={folder / 'run'}"]) == 0
    return arguments, folder / "run"


def test_a_sweep_shares_stages_joins_seeds_and_ends_with_its_table(recipe, succeeds, tmp_path):
    swept = ["ablation=full,no_ppo,grpo", "stages.ppo.seed=1,2", "out=s", "--multirun"]
    printed = succeeds(*recipe[0], *swept)
    counts = [printed.err.count(text) for text in ("warmup: reused", "ppo: starting", "eval: starting", "eval: reused")]
    assert counts == [6, 4, 5, 1]
    assert "\njob 3 (ablation=no_ppo stages.ppo.seed=2)\n" in printed.err
    assert "Paired differences from ablation=full" in printed.out
    assert "ablation=grpo" in (tmp_path / "s/sweep.html").read_text()
    logs = [lines(path) for path in tmp_path.glob("s/ablation-full*/stages/ppo/log.jsonl")]
    assert logs[0][0] == logs[1][0] and logs[0][1] != logs[1][1]

    for folders in (["s"], sorted((tmp_path / "s").iterdir())):
        succeeds("report", *folders, "--baseline", "no_ppo", "--out", "t.csv")
        with (tmp_path / "t.csv").open() as file:
            rows = {row["system"]: (row["seeds"], row["baseline"]) for row in csv.DictReader(file)}
        against = "ablation=no_ppo"
        assert rows == {"ablation=full": ("2", against), against: ("1", ""), "ablation=grpo": ("2", against)}
    assert "starting" not in succeeds(*recipe[0], *swept).err


def test_ablations_train_and_evaluate(recipe, succeeds, tmp_path):
    names = ["no_warmup", "one_round", "no_mid_step_reward", "outcome_reward"]
    quick = [argument for argument in recipe[0] if not argument.startswith("reward.")] + ["algorithm.steps=1"]
    succeeds(*recipe[0], f"ablation={','.join(names[:3])}", "algorithm.steps=1", "out=s", "--multirun")
    succeeds(*quick, f"ablation={names[3]}", "out=s/ablation-outcome_reward")
    job = {name: next(tmp_path.glob(f"s/ablation-{name}*")) for name in names}
    assert not (job["no_warmup"] / "stages/warmup").exists()
    assert load(job["one_round"] / "metrics.json")["rounds"] == 1
    logged = lines(job["outcome_reward"] / "stages/ppo/log.jsonl")[-1]
    assert {name for name in logged if name.startswith("reward/")} == {"reward/answer", "reward/kl"}


def test_an_evaluation_leaves_out_a_stage_or_says_that_it_cannot(recipe, succeeds, fails, tmp_path):
    run = f"run={recipe[1]}"
    succeeds("eval", run, "ablation=no_answerer_tuning", "out=ablated")
    succeeds("eval", run, "checkpoint=ppo", "out=earlier")
    assert lines(tmp_path / "ablated/monologues.jsonl") == lines(tmp_path / "earlier/monologues.jsonl")
    keys = [
        load(folder / "stages/eval/stage.json")["key"]
        for folder in (tmp_path / "ablated", tmp_path / "earlier", recipe[1])
    ]
    assert keys[0] == keys[1] != keys[2]
    for name in ("no_warmup", "grpo", "outcome_reward", "no_mid_step_reward"):
        assert "use `imrag train`" in fails("eval", run, f"ablation={name}")
    assert "hybrid.Hybrid" in succeeds("eval", run, "ablation=hybrid_retriever", "--cfg", "job").out


def test_an_evaluation_of_an_experiment_refuses_an_ablation_of_its_training(succeeds, fails, tmp_path):
    for name in ("no_ppo", "grpo", "no_mid_step_reward"):
        assert f"imrag train experiment=demo ablation={name}" in fails(*CHEAP, "experiment=demo", f"ablation={name}")
    succeeds(*CHEAP, "experiment=demo", "questioner=question_only", "ablation=one_round", "out=one")
    assert load(tmp_path / "one/metrics.json")["rounds"] == 1


def test_evaluations_of_runs_are_seeds_only_if_their_training_was_alike(recipe, succeeds, tmp_path):
    shutil.copytree(recipe[1], tmp_path / "a")
    succeeds(*recipe[0], "stages.ppo.seed=1", "out=b")
    succeeds(*recipe[0], "ablation=no_ppo", "out=c")
    succeeds("eval", "run=a,b,c", "answerer=none", "out=s", "--multirun")
    succeeds("report", "s", "--out", "t.csv")
    with (tmp_path / "t.csv").open() as file:
        assert [row["seeds"] for row in csv.DictReader(file)] == ["2", "1"]


def test_a_sweep_survives_failed_jobs_and_then_runs_only_those(succeeds, tmp_path, monkeypatch, capsys):
    (tmp_path / "shaky.py").write_text(
        "import os\n"
        "class Shaky:\n"
        "    def refine(self, searches, candidates):\n"
        "        if not os.path.exists('mended'):\n"
        "            raise RuntimeError('out of memory')\n"
        "        return [hits[::-1] for hits in candidates]\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    targets = "refiner._target_=shaky.Shaky,imrag.refiners.passthrough.PassThrough"
    command = [*CHEAP, "agent=rag", targets, "out=s", "--multirun"]
    assert main([*command, "agent.top_k=0,3"]) == 1
    printed = capsys.readouterr()
    assert printed.err.splitlines()[-1].startswith("error: 3 of 4 jobs failed")
    assert all(reason in printed.out for reason in ("RuntimeError: out of memory", "should be greater than 0"))
    assert len(list(tmp_path.glob("s/*/metrics.json"))) == 1
    assert "has no finished evaluation" in succeeds("report", "s").out
    (tmp_path / "mended").touch()
    printed = succeeds(*command, "agent.top_k=3")
    assert [printed.err.count(text) for text in ("eval: resuming", "eval: already finished")] == [1, 1]
    assert "Paired differences" in printed.out
