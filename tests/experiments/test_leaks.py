"""The user's own text, paths and stray files stay on the machine."""

import shutil
import socket

import pytest
import yaml
from datasets import Dataset

from helpers import load, official, tiny_recipe, write
from hub import hub
from imrag.data.encyclopedia import generate
from imrag.experiments.cli import main
from imrag.runtime import trackers
from imrag.runtime.privacy import has_public_text, shareable
from imrag.runtime.runs import Run

SECRET = "Quixlet"
HUB_DATA = {"data": {"train": "train[:9]", "eval": "validation", "hub": "hotpotqa/hotpot_qa"}, "index": None}


@pytest.fixture(scope="module")
def run(tiny, tmp_path_factory):
    """An adapter on a local base, trained on an index whose every passage holds the secret."""
    folder = tmp_path_factory.mktemp("confidential")
    rows = list(map(official, generate(train_size=4, validation=0).train))
    for _, sentences in (pair for row in rows for pair in row["context"]):
        sentences[0] = f"{SECRET} {sentences[0]}"
    questions, cache = write(folder / "questions.json", rows), f"cache={folder / 'cache'}"
    assert main(["index", str(questions), f"out={folder / 'index'}", cache]) == 0
    recipe = [override for override in tiny_recipe(tiny, "t5", lora=True) if not override.startswith("data.")]
    recipe += ["data=own", f"data.train={questions}", f"index={folder / 'index'}", "algorithm.steps=1", cache]
    recipe += ["stages.warmup.enabled=false", "stages.answerer.epochs=1"]
    assert main(["train", *recipe, f"out={folder / 'run'}"]) == 0
    return folder / "run"


@pytest.fixture
def repository(monkeypatch):
    with hub() as (url, files, created):
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", url)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setenv("HF_TOKEN", "test")
        yield files, created


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def leaking(files, run):
    """All the test's folders, the models' too, lie in one."""
    marks = SECRET, run.parents[1].name
    return [name for name, content in files.items() if any(mark.encode() in content for mark in marks)]


def test_an_export_holds_the_users_text_only_on_request(run, succeeds, tmp_path):
    assert "share_text=true" in succeeds("export", run, "out=plain").err
    files = contents(tmp_path / "plain")
    assert "monologues.parquet" not in files and not leaking(files, run)
    succeeds("export", run, "out=asked", "share_text=true")
    assert SECRET in Dataset.from_parquet("asked/monologues.parquet", cache_dir="cache")[-1]["prompt"]


def test_a_push_takes_only_known_files_and_they_still_make_a_run(run, repository, tiny, succeeds, fails, tmp_path):
    files, mine = repository[0], shutil.copytree(run, tmp_path / "mine")
    for stray in ("wandb/debug.log", "stages/ppo/notes.txt"):
        (mine / stray).parent.mkdir(exist_ok=True)
        (mine / stray).write_text(SECRET)
    (mine / "linked.txt").symlink_to(run.parent / "questions.json")
    succeeds("export", mine, "out=hf://lab/agent")
    assert not leaking(files, run)
    stages = ["answerer/answerer.safetensors", "answerer/stage.json", "ppo/questioner.safetensors", "ppo/stage.json"]
    pushed = {name for name in files if name.startswith("run/")}
    assert pushed == {"run/run.json", "run/config.yaml", *(f"run/stages/{name}" for name in [*stages, "ppo/log.jsonl"])}

    for name in pushed:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(files[name])
    shutil.copytree(tiny["t5"], tmp_path / "t5")
    here = [f"data.train={run.parent / 'questions.json'}", f"index={run.parent / 'index'}", "reward=none"]
    printed = succeeds("eval", "run=run", *here, f"answerer.model={tmp_path / 't5'}", "out=again")
    assert "untrained" not in printed.err
    assert load(tmp_path / "again/predictions.json") == load(run / "predictions.json")

    assert "add share_text=true" in fails("export", mine, "out=hf://lab/agent", "monologues=again")
    succeeds("export", mine, "out=hf://lab/agent", "share_text=true")
    assert SECRET.encode() in files["run/monologues.jsonl"]
    assert not [name for name, content in files.items() if run.parents[1].name.encode() in content]
    (mine / "stages/ppo/log.jsonl").unlink()
    (mine / "stages/ppo/log.jsonl").symlink_to(run / "stages/ppo/log.jsonl")
    assert "log.jsonl leads out of the run's folder" in fails("export", mine, "out=hf://lab/agent")


def test_a_private_push_refuses_a_public_repository(run, repository, succeeds, fails):
    files, created = repository
    created.append({"organization": "lab", "name": "open"})
    assert "that repository is public" in fails("export", run, "out=hf://lab/open")
    assert not files
    files |= dict.fromkeys(["run/stages/old/critic.safetensors", "critic/README.md", "paper/draft.md"], b"")
    succeeds("export", run, "out=hf://lab/open", "private=false")
    assert [name for name in files if "critic" in name or "paper" in name] == ["paper/draft.md"]


@pytest.mark.parametrize(
    "change",
    [
        {"index": "/notes"},
        {"corpus": {"path": "/notes.jsonl"}},
        {"retriever": {"sparse": {"url": "http://127.0.0.1:1"}}},
        {"retriever": {"_target_": "mine.Search"}},
        {"data": {"train": ["train", "/own.csv"]}},
        {"data": HUB_DATA["data"] | {"hub": "lab/internal"}},
    ],
)
def test_text_is_public_only_where_all_of_it_is_known_to_be(change):
    assert has_public_text(HUB_DATA) and not has_public_text(HUB_DATA | change)


def test_a_shared_config_names_no_folder():
    config = {"out": "a/b", "run": "a/b", "index": "~/a/b", "data": {"train": "[/a/b]", "eval": ["/a/b"], "hub": "a/b"}}
    assert shareable(config) == {"run": "./b", "index": "./b", "data": {"train": "./b", "eval": ["./b"], "hub": "a/b"}}


def test_mlflow_gets_no_text_or_path_and_a_crash_is_a_failure(run, succeeds, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "store").as_uri())
    monkeypatch.setattr("sys.argv", [str(run / "imrag")])
    import mlflow

    command = ["eval", f"run={run}", "reward=none", "tracker=mlflow"]
    succeeds(*command, "out=plain")
    # The store's own records name its folder.
    assert not leaking({name: c for name, c in contents(tmp_path / "store").items() if "meta.yaml" not in name}, run)
    succeeds(*command, "share_text=true", "out=asked")
    assert SECRET in next(tmp_path.glob("store/**/monologues.json")).read_text()

    config = yaml.safe_load((run / "config.yaml").read_text())
    for name, error in [("crashed", RuntimeError), ("stopped", KeyboardInterrupt)]:
        Run(tmp_path / name).create("train", config, [])
        with pytest.raises(error), trackers.tracking("mlflow", tmp_path / name, config):
            raise error
    runs = {r.info.run_name: r for r in mlflow.search_runs(experiment_names=["imrag"], output_format="list")}
    assert [runs[name].info.status for name in ("plain", "crashed", "stopped")] == ["FINISHED", "FAILED", "KILLED"]
    assert "actions were invalid" in runs["plain"].data.tags["eval/caveats"]


def test_wandb_gets_no_text_path_or_host(run, succeeds, tmp_path, monkeypatch):
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / "wandb"))
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.setattr(socket, "gethostname", lambda: SECRET)
    import wandb

    succeeds("eval", f"run={run}", "reward=none", "tracker=wandb", "out=plain")
    wandb.teardown()
    (log,) = tmp_path.glob("plain/wandb/offline-run-*/*.wandb")
    assert b"eval/f1" in log.read_bytes()
    assert not leaking({"log": log.read_bytes()} | contents(log.parent / "files"), run)
