"""docs/extending.md, as a reader would follow it."""

import re
import shlex

from helpers import ROOT, lines, load, tiny_recipe


def test_the_page_adds_a_reward_and_an_agent_from_outside(tiny, succeeds, tmp_path, monkeypatch):
    page = (ROOT / "docs/extending.md").read_text()
    files = re.findall(r"`([\w/.]+)`:\n\n```\w+\n(.*?)```", page, re.DOTALL)
    assert len(files) == 4
    for name, content in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    monkeypatch.syspath_prepend(tmp_path)
    train, evaluate = (shlex.split(line) for line in re.findall(r"^PYTHONPATH=\. imrag (.*)", page, re.MULTILINE))

    succeeds(*train, *tiny_recipe(tiny, "t5")[1:])
    assert {"reward/bridge", "reward/progress"} <= lines(tmp_path / "runs/bridge/stages/ppo/log.jsonl")[-1].keys()

    assert "Paired differences from agent=im_rag" in succeeds(*evaluate).out
    (job,) = (tmp_path / "runs/both").glob("*feedback*")
    assert load(job / "metrics.json")["passage_em"] > 0
    # The first passage names the second, so that query earns the bonus.
    assert any(record["rounds"][1]["rewards"]["bridge"] == 0.5 for record in lines(job / "monologues.jsonl"))
