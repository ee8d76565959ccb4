"""Whole runs, on tiny models."""

import json
import shutil

import pytest
import yaml
from filelock import FileLock
from safetensors.torch import load_file

from helpers import lines, load, official, tiny_recipe, write
from imrag.data.encyclopedia import generate
from imrag.experiments.cli import main

pytestmark = pytest.mark.slow

DATA = generate(train_size=40, eval_size=12)
ROWS = [official(example) for example in DATA.eval]


@pytest.fixture(scope="module")
def trained(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    arguments = ["train", *tiny_recipe(tiny, "t5"), f"cache={folder / 'cache'}"]
    assert main([*arguments, f"out={folder / 'run'}"]) == 0
    return folder / "run", arguments


def test_an_evaluation_writes_what_the_contract_says(trained, succeeds, tmp_path):
    run, _ = trained
    metrics, records = load(run / "metrics.json"), lines(run / "monologues.jsonl")
    assert [r["id"] for r in records] == metrics["setting"]["question_ids"] == [row["_id"] for row in ROWS]
    for record in records:
        assert record["evidence"] == [kept["title"] for round_ in record["rounds"] for kept in round_["kept"]]
        assert len(record["evidence_ids"]) == len(record["evidence"])
        assert all({"query", "candidates", "reward"} <= round_.keys() for round_ in record["rounds"])
        assert record["tokens"]["generated_tokens"] > 0
    wrote = any(round_["generated"] for record in records for round_ in record["rounds"])
    assert (metrics["repetition"] is not None) == wrote
    assert metrics["intervals"]["passages"][0] <= metrics["passages"] <= metrics["intervals"]["passages"][1]
    assert sum(part["n"] for part in metrics["by_type"].values()) == metrics["n"] == 12
    assert metrics["setting"]["corpus_size"] == 52 * 5
    scores = json.loads(succeeds("score", run / "predictions.json", write(tmp_path / "gold.json", ROWS)).out)
    assert scores["sp_f1"] > 0
    assert all(metrics[key] == value for key, value in scores.items() if not key.startswith("missing"))


def test_every_stage_runs_for_a_decoder_with_two_adapters_a_refiner_and_the_answer_reward(tiny, succeeds, tmp_path):
    extra = ["refiner=cross_encoder", f"refiner.model={tiny['reranker']}", "agent.candidates=3"]
    printed = succeeds("train", *tiny_recipe(tiny, "llama", lora=True), *extra, "reward=progress_tracker", "out=run")
    assert all(f"{name}: finished in" in printed.err for name in ("warmup", "ppo", "answerer", "eval"))
    assert all(text in printed.out for text in ("Minutes: warmup", "passage_em", "Round 1 searches", "synthetic"))
    assert "reward/answer" in lines(tmp_path / "run/stages/ppo/log.jsonl")[-1]
    succeeds("eval", "run=run", "out=again")
    assert load(tmp_path / "again/predictions.json") == load(tmp_path / "run/predictions.json")


def test_the_papers_recipe_runs_with_tiny_models(tiny, succeeds, tmp_path):
    write(tmp_path / "train.json", [official(example) for example in DATA.train[:10]])
    write(tmp_path / "dev.json", ROWS[:3])
    write(tmp_path / "wiki.json", [official(example) for example in DATA.everything])
    overrides = [
        *(f"{role}.model={tiny['llama']}" for role in ("questioner", "answerer", "refiner")),
        *(f"{role}.max_new_tokens=4" for role in ("questioner", "answerer", "refiner")),
        *(f"{part}.model={tiny['encoder']}" for part in ("retriever", "reward.progress")),
        *["data.train=train.json", "data.eval=dev.json", "corpus.path=wiki.json", "refiner.max_prompt_tokens=400"],
        *["algorithm.steps=1", "algorithm.questions_per_step=2"],
    ]
    printed = succeeds("train", "experiment=paper", *overrides, "out=run").err
    assert all(f"{name}: finished in" in printed for name in ("warmup", "ppo", "answerer", "eval"))
    setting = load(tmp_path / "run/metrics.json")["setting"]
    assert (setting["corpus"], len(setting["models"])) == ("fullwiki", 4)
    assert all("lora" in name for name in load_file(tmp_path / "run/stages/ppo/questioner.safetensors"))


def test_a_trained_refiner_is_saved_and_serves_other_agents_and_chains(trained, tiny, succeeds, tmp_path):
    refiner = ["refiner=trained", f"refiner.model={tiny['reranker']}"]
    arguments = [*trained[1], *refiner, *(f"stages.{name}.use_refiner=false" for name in ("ppo", "answerer"))]
    assert "refiner: finished" in succeeds(*arguments, "agent.beam=2", "agent.read=2", "out=run").err
    printed = succeeds(*arguments, "stages.refiner.learning_rate=0.001", "out=other").err
    assert all(text in printed for text in ("ppo: reused", "refiner: starting", "answerer: reused"))
    chain = ["refiner=chain", *(f"refiner.steps.{step}.model={tiny['reranker']}" for step in ("first", "second"))]
    for name, overrides in [("again", []), ("before", ["checkpoint=ppo"]), ("rag", ["agent=rag"]), ("chain", chain)]:
        succeeds("eval", "run=run", *overrides, f"out={name}")
    assert lines(tmp_path / "again/monologues.jsonl") == lines(tmp_path / "run/monologues.jsonl")

    def first_scores(name):
        records = lines(tmp_path / name / "monologues.jsonl")
        return [hit["score"] for record in records for hit in record["rounds"][0]["candidates"]]

    assert first_scores("chain") == first_scores("rag") == first_scores("run") != first_scores("before")
    assert load(tmp_path / "run/metrics.json")["passage_em"] > load(tmp_path / "before/metrics.json")["passage_em"]
    frozen = ["refiner=cross_encoder", refiner[1]]
    assert "runs untrained" not in succeeds("eval", "run=run", *frozen, "out=frozen").err


def test_the_same_command_again_does_nothing(trained, succeeds):
    run, arguments = trained
    assert succeeds(*arguments, f"out={run}").err.count("already finished") == 4


def test_a_run_that_differs_only_later_reuses_the_stages_before(trained, succeeds):
    printed = succeeds(*trained[1], "stages.answerer.learning_rate=0.005", "data.limit=3", "out=a").err
    assert all(text in printed for text in ("warmup: reused", "ppo: reused", "answerer: starting"))
    printed = succeeds(*trained[1], "algorithm.kl_coef=0.5", "out=b").err
    assert all(text in printed for text in ("warmup: reused", "ppo: starting", "answerer: starting"))


@pytest.mark.parametrize("change", ["seed=1", "retriever.title_weight=1", "data.world_seed=1"])
def test_a_change_before_a_stage_reruns_it(trained, succeeds, change):
    later = [f"stages.{name}.enabled=false" for name in ("ppo", "answerer", "eval")]
    assert "warmup: starting" in succeeds(*trained[1], change, *later).err


@pytest.mark.parametrize("name", ["warmup", "ppo", "answerer", "eval"])
def test_each_stage_can_be_skipped(trained, succeeds, tmp_path, name):
    succeeds(*trained[1], f"stages.{name}.enabled=false", "out=run")
    assert {path.name for path in (tmp_path / "run/stages").iterdir()} == {"warmup", "ppo", "answerer", "eval"} - {name}


@pytest.mark.parametrize("agent", ["rag", "closed_book"])
def test_a_baseline_tunes_only_its_answerer(trained, succeeds, tmp_path, agent):
    succeeds(*(key for key in trained[1] if not key.startswith("agent.")), f"agent={agent}", "out=run")
    assert {path.name for path in (tmp_path / "run/stages").iterdir()} == {"answerer", "eval"}
    assert load(tmp_path / "run/metrics.json")["rounds"] == (agent == "rag")


def test_a_conflicting_resume_names_the_keys_and_changes_nothing(trained, fails):
    run, arguments = trained
    before = (run / "config.yaml").read_text()
    message = fails(*arguments, f"out={run}", "seed=1", "algorithm.clip=0.3")
    assert "seed (0 -> 1)" in message
    assert "algorithm.clip (0.2 -> 0.3)" in message
    assert "made by `imrag train`" in fails("eval", f"run={run}", f"out={run}")
    assert (run / "config.yaml").read_text() == before


def test_two_processes_cannot_share_a_folder(trained, fails):
    run, arguments = trained
    with FileLock(run / ".lock"):
        assert "in use" in fails(*arguments, f"out={run}")


def test_a_moved_run_gives_the_same_predictions_at_any_batch_size(trained, succeeds, tmp_path):
    shutil.copytree(trained[0], tmp_path / "déplacé=1, (copy)")
    sizes = ["questioner.batch_size=1", "answerer.batch_size=5", "stages.eval.chunk_size=7"]
    succeeds("eval", "run=déplacé=1, (copy)", *sizes, "out=e")
    assert load(tmp_path / "e/predictions.json") == load(trained[0] / "predictions.json")


def test_checkpoint_picks_an_earlier_stage(trained, succeeds, fails, tmp_path):
    run, arguments = trained
    succeeds(*arguments, "stages.ppo.enabled=false", "stages.answerer.enabled=false", "out=stopped")
    for name in ("warmup", "untrained"):
        succeeds("eval", f"run={run}", f"checkpoint={name}", f"out={name}")
    assert lines(tmp_path / "warmup/monologues.jsonl") == lines(tmp_path / "stopped/monologues.jsonl")
    assert load(tmp_path / "untrained/metrics.json")["invalid_actions"] == 12
    assert "untrained, warmup, ppo, answerer" in fails("eval", f"run={run}", "checkpoint=best")


def test_an_unfinished_run_is_not_taken_for_a_trained_one(trained, fails, tmp_path):
    shutil.copytree(trained[0], tmp_path / "run", ignore=shutil.ignore_patterns("answerer"))
    assert "has not finished training" in fails("eval", "run=run")


def test_removing_the_labels_changes_no_prediction(trained, succeeds, tmp_path):
    bare = [{key: row[key] for key in ("_id", "question", "context")} for row in ROWS]
    for name, rows in [("labelled", ROWS), ("bare", bare)]:
        data = ["data=hotpotqa", "data.train=null", f"data.eval={write(tmp_path / f'{name}.json', rows)}"]
        succeeds("eval", f"run={trained[0]}", *data, "agent.learned_stopping=false", f"out={name}")
    assert load(tmp_path / "bare/predictions.json") == load(tmp_path / "labelled/predictions.json")
    queries = [
        [round_["query"] for record in lines(tmp_path / name / "monologues.jsonl") for round_ in record["rounds"]]
        for name in ("bare", "labelled")
    ]
    assert queries[0] == queries[1]
    assert len(queries[0]) > 12
    assert load(tmp_path / "bare/metrics.json")["f1"] is None


def test_a_report_pairs_runs_and_flags_unlike_settings(trained, succeeds, tmp_path):
    run = f"run={trained[0]}"
    succeeds("eval", run, "agent=rag", "agent.top_k=1", "answerer=none", "out=[bold]one")
    succeeds("eval", run, "questioner=question_only", "answerer=none", "out=loop")
    succeeds("eval", run, "corpus=distractor", "data.limit=5", "out=other")
    assert load(tmp_path / "loop/metrics.json")["f1"] is None
    alike = succeeds("report", "[bold]one", "loop").out
    assert "Paired differences from [bold]one" in alike
    assert "3.00" in alike
    assert "Not alike" not in alike
    unlike = succeeds("report", "loop", "other").out
    assert "differ in their corpus" in unlike
    assert "differ in their questions" in unlike


def test_a_run_that_names_foreign_code_is_refused_unless_trusted(trained, succeeds, fails, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(
        "open('imported', 'w').close()\n"
        "class Reverse:\n"
        "    def refine(self, searches, candidates):\n"
        "        return [hits[::-1] for hits in candidates]\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    shutil.copytree(trained[0], tmp_path / "run")
    config = yaml.safe_load((tmp_path / "run/config.yaml").read_text())
    for change in ({"seed": "${oc.env:HOME}"}, {"refiner": {"_target_": "mine.Reverse"}}):
        (tmp_path / "run/config.yaml").write_text(yaml.safe_dump(config | change))
        assert "trust_run=true" in fails("eval", "run=run")
    assert not (tmp_path / "imported").exists()
    succeeds("eval", "run=run", "trust_run=true", "out=e")
    scores = [hit["score"] for hit in lines(tmp_path / "e/monologues.jsonl")[0]["rounds"][0]["candidates"]]
    assert scores[0] < scores[-1]


def test_a_newer_format_is_refused(trained, fails, tmp_path):
    shutil.copytree(trained[0], tmp_path / "run")
    write(tmp_path / "run/run.json", {"format": 99})
    assert "run format 99" in fails("eval", "run=run")
