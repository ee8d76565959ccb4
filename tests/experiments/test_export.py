"""A run's ways out of its folder: the export, the Hub and the trackers."""

import json
import os
import subprocess
import sys

import pytest
from huggingface_hub import ModelCard

from helpers import lines, load, tiny_recipe
from hub import hub
from imrag.experiments.cli import main

pytestmark = pytest.mark.slow

BRIEF = ["algorithm.steps=2", "stages.answerer.epochs=1", "data.eval_size=4", "stages.warmup.save_every=100"]
# It runs each card's own code on each saved prompt, in a process that cannot import imrag.
ELSEWHERE = """
import json, pathlib, re, sys
sys.modules["imrag"] = None
from datasets import load_dataset
from transformers import AutoModelForSequenceClassification

pairs = []
for export in map(pathlib.Path, sys.argv[1:]):
    rows = load_dataset("parquet", data_files=str(export / "monologues.parquet"), cache_dir="cache")["train"]
    for role in ("questioner", "answerer"):
        names = {"folder": str(export / role)}
        exec(re.search("```python(.*?)```", (export / role / "README.md").read_text(), re.DOTALL)[1], names)
        pairs.append([[row["completion"], names["write"](row["prompt"])] for row in rows if row["role"] == role])
AutoModelForSequenceClassification.from_pretrained(export / "refiner")
print(json.dumps(pairs))
"""
THROUGH_THE_HUB = """
import sys
from imrag.experiments.cli import main
print([main(command.split()) for command in sys.argv[1:]])
"""


def python(script, *arguments, **variables):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1]), done.stderr


@pytest.fixture(scope="module")
def runs(tiny, tmp_path_factory):
    """A T5 that is trained whole, and a chat model with two adapters, TRL's GRPO and a Refiner."""
    folder = tmp_path_factory.mktemp("runs")
    more = ["algorithm=trl_grpo", "refiner=trained", f"refiner.model={tiny['reranker']}", "stages.refiner.shortlists=8"]
    recipes = {"whole": tiny_recipe(tiny, "t5"), "adapted": [*tiny_recipe(tiny, "llama", lora=True), *more]}
    for name, recipe in recipes.items():
        # Long enough for a tiny model to write a note and a query.
        recipe += ["stages.warmup.epochs=30", "questioner.max_new_tokens=32"]
        assert main(["train", *recipe, *BRIEF, f"cache={folder / 'cache'}", f"out={folder / name}"]) == 0
    return folder


def test_the_export_writes_the_same_text_without_imrag(runs, succeeds, tmp_path, monkeypatch):
    for name in ("whole", "adapted"):
        succeeds("export", runs / name, f"out={name}")
        card = ModelCard.load(tmp_path / name / "questioner/README.md")
        assert card.data.library_name == "transformers"
        assert f"| `f1` | {100 * load(runs / name / 'metrics.json')['f1']:.1f} |" in card.text
        assert "found: TITLE 2: TEXT 2" in card.text and "train_size: 40" in card.text
        assert str(runs.parent) not in card.text
    assert not [p for p in tmp_path.rglob("*.json") if str(runs.parent) in p.read_text()]
    # An adapter stays one where its base is on the Hub.
    monkeypatch.setattr("imrag.exporting.folder.is_local_path", lambda _: False)
    succeeds("export", runs / "adapted", "out=adapter")
    assert ModelCard.load(tmp_path / "adapter/questioner/README.md").data.library_name == "peft"
    roles, _ = python(ELSEWHERE, "whole", "adapted", "adapter", HF_HUB_OFFLINE="1")
    for pairs in roles:
        # An action is saved as it was parsed, which settles its spaces and the label of its note.
        saved, written = zip(
            *([text.replace(" ", "").replace("thought:", "") for text in pair] for pair in pairs), strict=True
        )
        assert written == saved


def test_an_export_overwrites_nothing_and_names_what_is_missing(runs, fails, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes.txt").write_text("kept")
    assert "exists already" in fails("export", runs / "whole", "out=mine")
    assert "imrag export RUN out=DIR" in fails("export", runs / "whole")
    assert "gone is not a run folder" in fails("export", "gone", "out=new")
    assert "no trained model" in fails("export", runs / "whole", "checkpoint=untrained", "out=new")
    assert [path.name for path in tmp_path.rglob("*")] == ["mine", "notes.txt"]


def test_trls_grpo_refuses_what_it_cannot_train(tiny, fails):
    assert "decoder-only" in fails("train", *tiny_recipe(tiny, "t5"), "algorithm=trl_grpo")
    for key in ("vllm", "num_generations"):
        override = f"+algorithm.trl.{key}=2"
        assert f"algorithm.trl.{key} " in fails("train", *tiny_recipe(tiny, "llama"), "algorithm=trl_grpo", override)


def test_a_pushed_run_loads_from_the_hub(runs, tiny, tmp_path):
    for model in ("t5", "encoder"):
        (tmp_path / model).symlink_to(tiny[model])
    commands = [
        *(f"export {runs / name} out=hf://lab/agent" for name in ("adapted", "whole")),
        "eval run=hf://lab/agent out=again",
        "eval run=hf://lab/missing",
    ]
    with hub() as (url, files, created):
        variables = {"HF_ENDPOINT": url, "HF_HOME": str(tmp_path / "hf"), "HF_HUB_CACHE": str(tmp_path / "hf/hub")}
        statuses, printed = python(THROUGH_THE_HUB, *commands, **variables, HF_TOKEN="test", HF_HUB_DISABLE_XET="1")
    assert statuses == [0, 0, 0, 1], printed
    assert "cannot download hf://lab/missing" in printed
    assert created[0].get("private") or created[0].get("visibility") == "private"
    assert {"README.md", "questioner/model.safetensors", "run/run.json"} <= files.keys()
    assert not [name for name in files if "refiner" in name or "adapter" in name]
    assert lines(tmp_path / "again/monologues.jsonl") == lines(runs / "whole/monologues.jsonl")


@pytest.fixture
def tracked(tiny):
    return ["train", *tiny_recipe(tiny, "t5"), *BRIEF, "stages.warmup.epochs=1", "out=run"]


def test_mlflow_gets_the_config_curves_and_monologues_in_one_run(tracked, succeeds, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "store").as_uri())
    import mlflow

    for _ in range(2):
        succeeds(*tracked, "tracker=mlflow")
    (run,) = mlflow.search_runs(experiment_names=["imrag"], output_format="list")
    assert (run.info.run_name, run.data.params["algorithm.steps"]) == ("run", "2")
    curve = mlflow.MlflowClient().get_metric_history(run.info.run_id, "ppo/return")
    assert [point.value for point in curve] == [
        row["return"] for row in lines(tmp_path / "run/stages/ppo/log.jsonl")[1:]
    ]
    assert {"warmup/loss", "answerer/loss", "eval/f1"} <= run.data.metrics.keys()
    (table,) = tmp_path.glob("store/**/eval/monologues.json")
    assert [row[0] for row in load(table)["data"]] == [r["question"] for r in lines(tmp_path / "run/monologues.jsonl")]


def test_wandb_gets_them_offline(tracked, succeeds, fails, tmp_path, monkeypatch):
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / "wandb"))
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    import wandb

    succeeds(*tracked, "tracker=wandb")
    wandb.teardown()
    (log,) = tmp_path.glob("run/wandb/offline-run-*/*.wandb")
    assert all(name in log.read_bytes() for name in (b"algorithm.steps", b"warmup/loss", b"ppo/return", b"eval/f1"))
    (table,) = log.parent.rglob("*.table.json")
    assert "Round 1 searches" in load(table)["data"][0][1]
    assert "tracker=comet" in fails(*tracked, "tracker=comet")
    monkeypatch.setitem(sys.modules, "wandb", None)
    assert "pip install 'imrag[wandb]'" in fails(*tracked, "tracker=wandb")
