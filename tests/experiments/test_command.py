import os
import socket

import pytest
import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given
from hypothesis import strategies as st

from helpers import ROOT, imrag, load, official, tiny_recipe, write
from imrag.data.encyclopedia import generate
from imrag.loading.overrides import adding_or_setting, folder_name, quote_paths
from imrag.loading.parts import Parts

pytestmark = pytest.mark.slow

CHEAP = ["eval", "data=encyclopedia", "data.eval_size=4", "agent=rag", "answerer=none", "reward=none"]
ROWS = [official(example) for example in generate(eval_size=6).eval]
# Neither of these two folders is a group of `train` or `eval`.
CONFIGS = [path for path in (ROOT / "conf").glob("*/*.yaml") if path.parent.name not in ("systems", "vision")]
OPTIONS = sorted(f"{'+' * (path.parent.name == 'stages')}{path.parent.name}={path.stem}" for path in CONFIGS)


@pytest.mark.parametrize("option", OPTIONS)
def test_every_option_composes_and_fits_its_component(succeeds, option):
    command = "eval" if option.startswith(("check=", "benchmark=")) or option.endswith("er=openai") else "train"
    needed = ["corpus.path=passages.json"] * (option == "corpus=file")
    # A conversation's Questioner takes its model from its agent.
    needed += [option.replace("questioner", "agent")] * option.endswith(("er=search_r1", "er=tool_calling"))
    config = yaml.safe_load(succeeds(command, option, *needed, "--cfg", "job", "--resolve").out)
    parts = Parts(config)
    parts.validate()
    # Building the conclusion would download its check's models.
    config["stages"].pop("conclusion", None)
    for name, node in config["stages"].items():
        assert parts.build(name, {key: value for key, value in node.items() if key not in ("enabled", "after")}).run


@pytest.mark.parametrize("recipe", ["experiment=multihop_cpu", "answerer=notes"])
def test_keys_that_scripts_add_work_whether_or_not_the_recipe_holds_them(succeeds, recipe):
    added = ["+answerer.order_dates=false", "+stages.answerer.balance=false"]
    config = yaml.safe_load(succeeds("train", recipe, *added, "--cfg", "job").out)
    assert (config["answerer"]["order_dates"], config["stages"]["answerer"]["balance"]) == (False, False)
    assert folder_name([recipe, *map(adding_or_setting, added)]) == folder_name([recipe, *added])


@pytest.mark.parametrize(
    ("command", "expected"),
    [([], "score"), (["train"], "multihop_cpu"), (["eval"], "checkpoint=STAGE"), (["index"], "index=wiki")],
)
def test_help_is_short_and_says_what_to_type(command, expected):
    result = imrag(*command, "--help")
    assert result.returncode == 0
    assert expected in result.stdout
    assert len(result.stdout.splitlines()) < 56


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("agent.max_round=2", "unknown key agent.max_round"),
        ("+agent.max_round=2", "did you mean agent.max_rounds?"),
        ("+colour=red", "unknown key colour"),
        ("agent=nope", "unknown agent 'nope'; choose from: astute_rag, closed_book, im_rag, "),
        ("agent.max_rounds=0", "agent.max_rounds=0: input should be greater than 0"),
        ("agent={max_rounds:1,acts_at_cap:false}", "the Questioner never acts"),
        ("algorithm.steps=many", "algorithm.steps=many"),
        ("stages.answerer.batch_size=-1", "stages.answerer.batch_size=-1"),
        ("stages.ppo.stop_at_progress=1.5", "agent.learned_stopping=false"),
        ("reward.round_cost.weight=high", "reward.round_cost.weight=high"),
        ("answerer.model=./no/such/folder", "cannot load model './no/such/folder'"),
        ("refiner._target_=no.such.Class", "cannot import 'no.such.Class'"),
        ("device=abacus", "device=abacus"),
        ("seed=1,2", "--multirun"),
        ("systems=all", "add --multirun"),
        ("seed=[", "seed=["),
        ("demo", "write KEY=VALUE"),
    ],
)
def test_a_mistake_gets_one_line_before_any_work(tiny, fails, tmp_path, override, message):
    assert message in fails("train", *tiny_recipe(tiny, "t5"), override, "out=run")
    assert not (tmp_path / "run").exists()


def test_a_missing_or_malformed_file_gets_one_line(fails, tmp_path):
    assert "gone.json: No such file" in fails("train", "data.eval=gone.json")
    (tmp_path / "bad.json").write_text("[\n{,")
    assert "bad.json, line 2" in fails("train", "data.train=bad.json")
    assert "not a run folder" in fails("eval", "run=nowhere")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["data=hotpotqa"], "set data.train and data.eval"),
        (["experiment=demo"], "cannot load model 'google/flan-t5-small'"),
    ],
    ids=["data", "model"],
)
def test_an_unreachable_hub_gets_a_warning_and_one_line(tmp_path, arguments, message):
    # A port of our own that nothing listens on.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "HF_HOME": str(tmp_path / "hf")}
        result = imrag("train", *arguments, env=os.environ | hub)
    assert result.returncode == 1
    warning, error = result.stderr.splitlines()
    assert "Hub cannot be reached" in warning
    assert message in error


def test_a_folder_of_other_files_is_not_overwritten(fails, tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    assert "is not a run" in fails(*CHEAP, "out=.")
    assert (tmp_path / "config.yaml").read_text() == "mine"


def test_a_sweep_gives_each_job_a_folder_and_zero_is_a_seed(succeeds, tmp_path):
    succeeds(*CHEAP, "seed=0,1", "out=swéep", "--multirun")
    jobs = sorted((tmp_path / "swéep").glob("*/metrics.json"))
    assert [load(path)["setting"]["seed"] for path in jobs] == [0, 1]
    assert not any("=" in path.parent.name for path in jobs)


def test_runs_without_out_do_not_share_a_folder(succeeds, tmp_path):
    for top_k in (1, 2, 1):
        succeeds(*CHEAP, f"agent.top_k={top_k}")
    assert sorted(load(path)["passages"] for path in tmp_path.glob("runs/*/metrics.json")) == [1, 2]


def test_changed_data_is_not_taken_for_the_same_run(succeeds, fails, tmp_path):
    arguments = ["eval", "data.train=null", "data.eval=d.json", *CHEAP[3:], "out=e"]
    write(tmp_path / "d.json", ROWS)
    succeeds(*arguments)
    write(tmp_path / "d.json", ROWS[:-1])
    assert "other data" in fails(*arguments)


def test_missing_gold_paragraphs_are_reported_and_refused_for_training(tiny, succeeds, fails, tmp_path):
    write(tmp_path / "d.json", [*ROWS[:3], *(row | {"context": [["Other", ["Text."]]]} for row in ROWS[3:])])
    printed = succeeds("eval", "data.train=null", "data.eval=d.json", *CHEAP[3:], "out=e")
    assert "only 50.0%" in printed.err
    assert load(tmp_path / "e/metrics.json")["gold_coverage"] == 0.5
    message = fails("train", "data.train=d.json", "data.eval=d.json", f"questioner.model={tiny['t5']}")
    assert "lacks the text of a gold passage" in message


@given(st.text("aé =,'\"\\[]():/", min_size=1, max_size=10).map("x{}".format))
def test_any_path_survives_hydras_grammar(path):
    assert OverridesParser.create().parse_override(quote_paths(f"out={path}", sweep=False)).value() == path


@given(st.lists(st.text("a/_+-é", max_size=4), min_size=2, max_size=2, unique=True))
def test_different_overrides_name_different_folders(values):
    one, other = (folder_name([f"key={value}"]) for value in values)
    assert one != other
    assert not {"/", "="} & set(one)
