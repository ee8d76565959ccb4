"""The docs' headline table is held to the files under results/, and the pretrained run to its recipe."""

import json
import re

import pytest
import yaml

from helpers import ROOT, SHARED, load, needs_shared
from imrag.loading.saved_runs import AGENT_GROUPS
from imrag.models.weights import read_weights

PRETRAINED = ROOT / "imrag/pretrained"
FOLDERS = sorted(path.parent.name for path in (ROOT / "results").glob("*/metrics.json"))
ROWS = dict(re.findall(r"^\|.*\]\(\.\./results/(\w+)\)[^|]*\|(.*)\|$", (ROOT / "docs/results.md").read_text(), re.M))
GOLD = {
    "2wiki": "hipporag_2wiki/questions.json",
    "hotpotqa": "hotpotqa/dev.json",
    "distractor": "hotpotqa/dev.json",
    "musique": "musique/dev.jsonl",
}


def test_the_table_has_a_row_for_each_folder():
    assert sorted(ROWS) == FOLDERS and set(GOLD) <= set(ROWS)


@pytest.mark.parametrize("name", FOLDERS)
def test_a_row_shows_its_metrics(name):
    metrics, cells = load(ROOT / "results" / name / "metrics.json"), ROWS[name].replace("*", "").split("|")
    percent = {key: "" if metrics[key] is None else f"{100 * metrics[key]:.1f}" for key in ("f1", "em", "passage_all")}
    low, high = (f"{100 * end:.1f}" for end in metrics["intervals"]["f1"])
    sizes = [f"{metrics['n']:,}", f"{metrics['setting']['corpus_size']:,}"]
    expected = [*sizes, f"{percent['f1']} [{low}, {high}]", percent["em"], percent["passage_all"]]
    assert [cell.strip() for cell in cells] == expected


@needs_shared
@pytest.mark.parametrize("name", FOLDERS)
def test_the_metrics_follow_from_the_predictions(name, succeeds):
    folder = ROOT / "results" / name
    metrics = load(folder / "metrics.json")
    scores = json.loads(succeeds("score", folder / "predictions.json", SHARED / GOLD[name.rpartition("_")[2]]).out)
    # A question of the file that was not asked scores 0.
    assert scores["f1"] * scores["n"] == pytest.approx(metrics["f1"] * metrics["n"])


def test_the_pretrained_run_is_small_whole_and_of_the_current_recipe(succeeds):
    assert sum(path.stat().st_size for path in PRETRAINED.rglob("*") if path.is_file()) < 25e6
    assert [bool(read_weights(path)) for path in PRETRAINED.glob("stages/*/*.safetensors")] == [True] * 4
    recipe, saved = (
        yaml.safe_load(succeeds(*command, "--cfg", "job").out) for command in (["train"], ["eval", "run=pretrained"])
    )
    assert all(recipe[group] == saved[group] for group in (*AGENT_GROUPS, "data", "reward", "algorithm"))
