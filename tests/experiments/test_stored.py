"""What users stored must go on opening. tests/stored/ has a folder for each release, which is never rewritten.

That release wrote all of it: an index, a run trained with overrides.txt on the tiny models beside it, and in
expected/ what the run's earlier checkpoints and the index gave. e48ce47 wrote format_1, and 74706a0 format_1_notes.
"""

import json
import shutil

import pytest

from helpers import ROOT, lines, load

STORED = sorted((ROOT / "tests/stored").iterdir())


@pytest.fixture(params=STORED, ids=lambda path: path.name, autouse=True)
def stored(request, tmp_path, monkeypatch):
    """The run names its models as the Hub would, so they go into a cache of the Hub's."""
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    for model in (tmp_path / "models").iterdir():
        repository, commit = tmp_path / f"hub/models--stored--{model.name}", "0" * 40
        shutil.copytree(model, repository / "snapshots" / commit)
        (repository / "refs").mkdir()
        (repository / "refs/main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


def nearly(value):
    """Another processor rounds differently."""
    if isinstance(value, dict):
        return {key: nearly(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(nearly, value))
    return pytest.approx(value, abs=1e-3) if isinstance(value, float) else value


def monologues(path):
    """The tiny Refiner gives lower candidates equal scores, and rounding then decides which make its shortlist."""
    return [m | {"rounds": [r | {"candidates": r["candidates"][:1]} for r in m["rounds"]]} for m in lines(path)]


def test_a_stored_run_gives_its_own_predictions_and_scores(succeeds, tmp_path):
    succeeds("eval", "run=run", "out=again")
    assert load(tmp_path / "again/predictions.json") == load(tmp_path / "run/predictions.json")
    assert monologues(tmp_path / "again/monologues.jsonl") == nearly(monologues(tmp_path / "run/monologues.jsonl"))
    now, then = (load(tmp_path / name / "metrics.json") for name in ("again", "run"))
    now["setting"]["versions"] = then["setting"]["versions"]
    assert now == nearly(then)
    assert "Paired differences from run" in succeeds("report", "run", "again", "--out", "report.html").out


def test_each_earlier_checkpoint_gives_what_it_gave(succeeds, tmp_path):
    for checkpoint in load(tmp_path / "run/run.json")["training_stages"][:-1]:
        succeeds("eval", "run=run", f"checkpoint={checkpoint}", f"out={checkpoint}")
        expected = lines(tmp_path / f"expected/{checkpoint}.jsonl")
        assert lines(tmp_path / checkpoint / "monologues.jsonl") == nearly(expected)
        assert lines(tmp_path / "run/monologues.jsonl") != nearly(expected)


def test_a_stored_run_resumes_with_the_command_that_began_it(succeeds, tmp_path):
    expected = load(tmp_path / "run/predictions.json")
    shutil.rmtree(tmp_path / "run/stages/eval")
    printed = succeeds("train", *(tmp_path / "overrides.txt").read_text().split(), "out=run").err
    assert printed.count("already finished") == 4
    assert load(tmp_path / "run/stages/eval/predictions.json") == expected


def test_a_stored_run_refuses_a_command_with_other_settings(fails, tmp_path):
    for other in ("algorithm.steps=5", "agent=rag", "seed=1"):
        assert f"other settings than {other}" in fails("train", other, "out=run")


def test_a_stored_checkpoint_resumes_to_the_same_result(succeeds, tmp_path):
    if not (tmp_path / "ppo.unfinished").exists():
        pytest.skip("this release left no checkpoint")
    stages = tmp_path / "run/stages"
    expected = lines(stages / "ppo/log.jsonl")
    for name in ("ppo", "eval"):
        shutil.rmtree(stages / name)
    (tmp_path / "ppo.unfinished").rename(stages / "ppo.unfinished")
    assert "ppo: resuming" in succeeds("train", *(tmp_path / "overrides.txt").read_text().split(), "out=run").err
    assert lines(stages / "ppo/log.jsonl") == nearly(expected)


def test_a_stored_index_gives_the_same_hits_and_can_be_updated(succeeds, tmp_path):
    searching = ["agent=rag", "answerer=none", "reward=none", "data.train=null", "data.eval=questions.jsonl"]
    succeeds("eval", *searching, "index=index", "out=again")
    assert lines(tmp_path / "again/monologues.jsonl") == nearly(lines(tmp_path / "expected/index.jsonl"))
    bare = ["refiner=none", "check=none", "agent.writes_first_query=false"]
    printed = succeeds("ask", "Where is Bergen?", "index=index", "run=run", *bare, "--json")
    assert json.loads(printed.out)["rounds"][0]["kept"][0]["file"] == "basalt.txt"
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/basalt.txt").write_bytes(b"Basalt is a storage server. It stands in the city of Bergen.\n")
    assert "1 unchanged, 2 removed" in succeeds("index", "notes", "out=index").out
