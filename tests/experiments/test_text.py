"""What users write stays text, to the terminal and to Hydra."""

import json
import shutil
from pathlib import Path

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given
from hypothesis import strategies as st
from omegaconf import OmegaConf

import imrag
from helpers import write
from imrag.loading.overrides import quote_paths

ESCAPES = "\x1b]0;title\x07\x1b[2J\x9b1m\u202e"
BARE = ["answerer=none", "refiner=none", "check=none"]
SEARCH = ["agent=rag", "answerer=none", "reward=none", "data.train=null"]


@pytest.fixture
def notes():
    Path("notes").mkdir()
    Path("notes/owls.txt").write_text("Owls hunt at night.")
    return Path("notes")


def test_no_command_prints_a_terminals_escapes(notes, succeeds, fails):
    (notes / f"photo{ESCAPES}.png").write_bytes(b"\x89PNG\0")
    (notes / f"larks{ESCAPES}.txt").write_text("Larks sing.")
    title, question = f"Owls{ESCAPES}", f"When do owls{ESCAPES} hunt?"
    context = [[title, [f"Owls hunt{ESCAPES} at night."]]]
    row = {"_id": "1", "question": question, "answer": title, "type": title, "context": context}
    write(Path("q.json"), [row | {"supporting_facts": [[title, 0]]}])
    printed = [
        *succeeds("index", notes, f"out=index{ESCAPES}"),
        *succeeds("ask", f"Larks{ESCAPES}?", f"index=index{ESCAPES}", "run=null", *BARE),
        *succeeds("eval", *SEARCH, "data.eval=q.json", f"out=run{ESCAPES}"),
        *succeeds("report", f"run{ESCAPES}"),
        fails("index", f"gone{ESCAPES}"),
    ]
    assert all(part in "".join(printed) for part in ("skipped notes/photo", "finds [larks", "When do owls"))
    assert not set("\x1b\x07\x9b\u202e") & set("".join(printed))


def test_a_path_may_hold_what_looks_like_an_interpolation(notes, succeeds, fails, monkeypatch):
    name = "a${price}"
    succeeds("index", notes, f"out={name}/index", f"cache={name}/cache")
    write(Path(name, "q.json"), [{"question": "When do owls hunt?", "answer": "night"}])
    paths = [f"index={name}/index", f"data.eval={name}/q.json"]
    succeeds("train", *SEARCH, *paths, f"out={name}/run")
    succeeds("eval", f"run={name}/run", f"out={name}/sweep", "seed=1", "--multirun")
    assert len(list(Path(name).glob("sweep/*/metrics.json"))) == 1
    assert imrag.load(f"{name}/run", overrides=BARE).ask("Owls?").monologue.rounds[0].kept
    # A stranger's run must not read the environment through a path.
    monkeypatch.setenv("PLACE", "secret")
    config = Path(name, "run/config.yaml")
    config.write_text(config.read_text().replace(str(Path(name, "index").resolve()), "/${oc.env:PLACE}"))
    assert "/${oc.env:PLACE} is not an index" in fails("ask", "Owls?", f"run={name}/run", *BARE)


def test_a_path_is_interpolated_if_it_names_a_key_and_no_file(notes, succeeds, monkeypatch):
    monkeypatch.setenv("PLACE", "here")
    succeeds("index", notes, "out=${oc.env:PLACE}/index-${seed}", "seed=7")
    shutil.move("here/index-7", "${seed}")
    assert "Owls hunt" in succeeds("ask", "Owls?", "index=${seed}", "run=null", *BARE).out


@given(st.lists(st.sampled_from(["${", "}", "$", "{", "a", ":", "'", " ", "\\x", "/"]), max_size=8).map("".join))
def test_any_path_survives_omegaconf(path):
    value = OverridesParser.create().parse_override(quote_paths(f"out=x{path}", sweep=False)).value()
    assert OmegaConf.create({"out": value}).out == f"x{path}"


def test_a_question_may_start_like_an_override(notes, succeeds):
    succeeds("index", notes, "out=my index")
    for question in ("seed=1 means what?", "index=3 in a list is which item", "+cache=warm?", "--force=yes does what?"):
        printed = succeeds("ask", "index=my index", "seed=2", "run=null", question, *BARE, "--json")
        assert json.loads(printed.out)["question"] == question
