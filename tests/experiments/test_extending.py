"""docs/extending.md, as a reader would follow it."""

import re
import shlex
import sys

import pytest

from helpers import ROOT, lines, load, tiny_recipe

pytestmark = pytest.mark.slow


@pytest.fixture
def commands(tmp_path, monkeypatch):
    """Writes the page's files, and returns its commands."""
    page = (ROOT / "docs/extending.md").read_text()
    files = re.findall(r"`([\w/.]+)`:\n\n```\w+\n(.*?)```", page, re.DOTALL)
    assert len(files) == 8
    for name, content in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
        # An earlier test has imported its own copy.
        sys.modules.pop(name.removesuffix(".py"), None)
    monkeypatch.syspath_prepend(tmp_path)
    return [shlex.split(line) for line in re.findall(r"^PYTHONPATH=\. imrag (.*)", page, re.MULTILINE)]


def test_the_page_adds_a_stage_that_runs_after_the_one_it_names(commands, tiny, succeeds, tmp_path):
    command = [*commands[2], *tiny_recipe(tiny, "t5")[1:], "stages.answerer.enabled=false"]
    assert re.findall(r"(\w+): starting", succeeds(*command).err) == ["warmup", "queries", "ppo", "eval"]
    folder = tmp_path / "runs/queries/stages/queries"
    assert load(folder / "stage.json")["queries"] == len((folder / "queries.txt").read_text().splitlines()) >= 5
    assert "queries: already finished" in succeeds(*command).err


def test_the_page_adds_a_reward_and_an_agent_from_outside(commands, tiny, succeeds, tmp_path):
    train, evaluate, *_ = commands
    succeeds(*train, *tiny_recipe(tiny, "t5")[1:])
    assert {"reward/bridge", "reward/progress"} <= lines(tmp_path / "runs/bridge/stages/ppo/log.jsonl")[-1].keys()

    assert "Paired differences from agent=im_rag" in succeeds(*evaluate).out
    (job,) = (tmp_path / "runs/both").glob("*feedback*")
    assert load(job / "metrics.json")["passage_em"] > 0
    # The first passage names the second, so that query earns the bonus.
    assert any(record["rounds"][1]["rewards"]["bridge"] == 0.5 for record in lines(job / "monologues.jsonl"))


def test_the_page_adds_a_retriever(commands, succeeds, tmp_path):
    succeeds(*commands[3])
    assert load(tmp_path / "runs/overlap/metrics.json")["passage_recall"] > 0.4


def test_an_edit_to_a_component_or_to_what_it_imports_is_not_answered_from_the_cache(
    commands, tiny, succeeds, fails, tmp_path
):
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools/scale.py").write_text("BONUS = 1\n")
    with (tmp_path / "bridge.py").open("a") as file:
        file.write("\n\ndef later():\n    from tools import scale\n")
    brief = [
        "stages.warmup.epochs=1",
        "algorithm.steps=1",
        "stages.answerer.enabled=false",
        "stages.eval.enabled=false",
    ]
    train = [*commands[0][:-1], *tiny_recipe(tiny, "t5")[1:], *brief]
    succeeds(*train, "out=first")
    assert "ppo: reused" in succeeds(*train, "out=same").err
    (tmp_path / "tools/scale.py").write_text("BONUS = 2\n")
    printed = succeeds(*train, "out=edited").err
    assert "warmup: reused" in printed and "ppo: starting" in printed
    assert "other data, models or code" in fails(*train, "out=first")
