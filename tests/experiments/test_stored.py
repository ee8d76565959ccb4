"""What users stored must go on opening. tests/stored/ holds a run and an index of each format, never to be rewritten.

The run's weights are made here, under the names and shapes that it had.
"""

import json
import shutil

import pytest
import torch
from safetensors.torch import save_file

from helpers import ROOT, lines, load

STORED = sorted((ROOT / "tests/stored").iterdir())


@pytest.fixture(params=STORED, ids=lambda path: path.name)
def stored(request, tiny, tmp_path):
    """Overrides that find the run's models on this machine."""
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    torch.manual_seed(0)
    for path, shapes in load(tmp_path / "shapes.json").items():
        save_file({name: torch.randn(shape) for name, shape in shapes.items()}, tmp_path / "run" / path)
    return [f"questioner.model={tiny['t5']}", f"answerer.model={tiny['t5']}", f"refiner.model={tiny['reranker']}"]


def test_a_stored_run_is_reported_and_each_of_its_checkpoints_loads(stored, succeeds, tmp_path):
    assert "passage_em" in succeeds("report", "run", "--out", "report.html").out
    results = set()
    for checkpoint in ("ppo", "refiner", "answerer"):
        printed = succeeds("eval", "run=run", *stored, "reward=none", f"checkpoint={checkpoint}", f"out={checkpoint}")
        assert "untrained" not in printed.err
        results.add(str(lines(tmp_path / checkpoint / "monologues.jsonl")))
    assert len(results) == 3


def test_a_stored_index_is_searched_and_updated(stored, succeeds, tmp_path):
    def found(question):
        agent = ["run=run", *stored[:2], "refiner=none", "check=none"]
        printed = succeeds("ask", question, "index=index", *agent, "--json")
        return json.loads(printed.out)["rounds"][0]["kept"][0]["file"]

    assert (found("Which wetland birds?"), found("Where is Bergen?")) == ("heron.md", "basalt.txt")
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/basalt.txt").write_bytes(b"Basalt is a storage server. It stands in the city of Bergen.\n")
    assert "1 unchanged, 1 removed" in succeeds("index", "notes", "out=index").out
