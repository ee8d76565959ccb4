"""`experiment=multihop_cpu` on tiny models, in every documented setting."""

from dataclasses import replace

import datasets
import huggingface_hub
import pytest
import yaml
from safetensors.torch import load_file

import imrag
from helpers import lines, load, official, serving, write
from imrag.data.encyclopedia import generate
from imrag.data.splits import split_several
from imrag.experiments.cli import main
from imrag.index import questions
from imrag.reporting.systems import ppo_stage_of
from imrag.runtime.runs import Run

DATA = generate(train_size=10, eval_size=3, validation=0)
ROWS = [official(example) for example in DATA.eval]


@pytest.fixture(scope="module")
def trained(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("headline")
    models = {"questioner": "llama", "answerer": "t5", "refiner": "reranker", "refiner.reader": "reader"}
    overrides = [f"{role}.model={tiny[name]}" for role, name in (models | {"reward.progress": "encoder"}).items()]
    overrides += [f"data.train={write(folder / 'train.json', list(map(official, DATA.train)))}"]
    overrides += [f"data.eval={write(folder / 'dev.json', ROWS)}", f"cache={folder / 'cache'}", "precision=fp32"]
    overrides += ["questioner.lora_rank=null", "questioner.max_new_tokens=12", "answerer.max_new_tokens=4"]
    overrides += ["stages.warmup.epochs=12", "stages.warmup.learning_rate=0.01", "algorithm.steps=2"]
    arguments = ["train", "experiment=multihop_cpu", *overrides]
    assert main([*arguments, f"out={folder / 'run'}"]) == 0
    return folder / "run", arguments


def test_the_recipe_trains_each_part_before_ppo_and_its_run_repeats_its_results(trained, succeeds, tmp_path):
    run, _ = trained
    assert load(run / "run.json")["training_stages"] == ["warmup", "reader", "refiner", "ppo"]
    assert "reward/answer" in lines(run / "stages/ppo/log.jsonl")[-1]
    succeeds("eval", f"run={run}", "out=again")
    succeeds("eval", f"run={run}", "checkpoint=warmup", "out=before")
    assert ppo_stage_of(Run(tmp_path / "again")).resolve() == (run / "stages/ppo").resolve()
    assert not ppo_stage_of(Run(tmp_path / "before")).exists()
    first = [
        lines(folder / "monologues.jsonl")[0]["rounds"][0] for folder in (run, tmp_path / "again", tmp_path / "before")
    ]
    assert first[0] == first[1] != first[2]
    assert len(first[0]["kept"]) == 3 and first[0]["note"] in [
        hit["reading"]["answer"] for hit in first[0]["candidates"][:2]
    ]


def test_the_recipe_for_a_gpu_trains_two_adapters_on_one_decoder(trained, tiny, succeeds, tmp_path):
    shared = [key for key in trained[1][2:] if not key.startswith(("answerer.model", "questioner.lora_rank"))]
    small = ["stages.warmup.epochs=1", "stages.warmup.questions.hotpotqa=10", "algorithm.questions_per_step=2"]
    small += ["algorithm.samples_per_question=2", "agent.writes_first_query=false", "continuous_batching=true"]
    succeeds("train", "experiment=multihop_gpu", *shared, *small, "out=run")
    assert load(tmp_path / "run/run.json")["training_stages"] == ["warmup", "reader", "refiner", "answerer", "ppo"]
    for stage, role in [("ppo", "questioner"), ("answerer", "answerer")]:
        assert all("lora" in name for name in load_file(tmp_path / f"run/stages/{stage}/{role}.safetensors"))


@pytest.mark.slow
def test_the_run_answers_from_a_search_server_as_from_its_index(trained, succeeds, tmp_path):
    succeeds("index", write(tmp_path / "rows.json", ROWS), "out=index")
    question, bare = ROWS[0]["question"], ["check=none", "refiner.links=0"]
    local = imrag.load(trained[0], index="index", overrides=bare).ask(question)
    with serving("index=index") as (url, _):
        remote = imrag.load(trained[0], overrides=[*bare, "retriever=remote", f"retriever.url={url}"]).ask(question)
    assert local.monologue.evidence and remote.monologue.evidence == local.monologue.evidence


def test_beside_a_baseline_im_rag_is_the_loop_that_the_run_was_trained_in(trained, succeeds, tmp_path):
    succeeds("eval", f"run={trained[0]}", "agent=im_rag,rag", "out=both", "--multirun")
    (ours,) = (tmp_path / "both").glob("agent-im_rag*")
    assert lines(ours / "monologues.jsonl") == lines(trained[0] / "monologues.jsonl")


def test_a_stage_is_made_again_only_if_what_it_reads_has_changed(trained, succeeds, fails):
    printed = succeeds(*trained[1], "stages.reader.learning_rate=0.1", "stages.eval.enabled=false", "out=a").err
    assert all(text in printed for text in ("warmup: reused", "reader: starting", "refiner: reused", "ppo: starting"))
    assert "choose from hotpotqa" in fails(*trained[1], "+stages.reader.questions.hotpot=1", "out=c")


@pytest.mark.parametrize(
    "setting",
    [
        *("corpus=distractor", "refiner.links=0", "refiner=none", "agent=rag", "agent=oracle", "agent=closed_book"),
        *("agent.beam=2", "agent.read=2", "agent.learned_stopping=false", "answerer.order_dates=false"),
    ],
)
def test_the_run_works_in_each_documented_setting(trained, succeeds, tmp_path, setting):
    succeeds("eval", f"run={trained[0]}", setting, "out=run")
    metrics = load(tmp_path / "run/metrics.json")
    assert metrics["f1"] is not None
    assert (metrics["passages"] > 0) == (setting != "agent=closed_book")


def test_an_export_holds_the_trained_reader_and_refiner_with_their_adapters_merged(trained, tiny, succeeds, tmp_path):
    succeeds("export", trained[0], "share_text=true", "out=models")
    for role, base in [("reader", "reader"), ("refiner", "reranker")]:
        weights, before = (
            load_file(f"{folder}/model.safetensors") for folder in (tmp_path / "models" / role, tiny[base])
        )
        changed = [name for name in before if not weights[name].equal(before[name])]
        assert weights.keys() == before.keys() and any("query" in name for name in changed)
    assert (tmp_path / "models/monologues.parquet").exists()


def test_without_arguments_train_runs_it_on_three_data_sets(succeeds):
    config = yaml.safe_load(succeeds("train", "seed=1", "--cfg", "job").out)
    assert (config["questioner"]["_target_"].rpartition(".")[2], len(config["data"]["train"])) == ("Planner", 3)


@pytest.mark.parametrize(
    ("name", "file"), [("2wiki", "2wikimultihopqa"), ("hotpotqa", "hotpotqa"), ("musique", "musique")]
)
def test_one_command_runs_a_standard_benchmark(trained, succeeds, monkeypatch, tmp_path, name, file):
    passages = {p for example in DATA.eval for p in example.paragraphs}
    write(tmp_path / f"{file}.json", ROWS)
    write(tmp_path / f"{file}_corpus.json", [{"title": p.title, "text": p.text} for p in passages])
    folders = {("osunlp/HippoRAG_2", "dataset"): tmp_path}
    monkeypatch.setattr(
        huggingface_hub, "hf_hub_download", lambda repo, part, repo_type: folders[repo, repo_type] / part
    )
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    succeeds("eval", f"run={trained[0]}", f"benchmark={name}", "out=run")
    metrics = load(tmp_path / "run/metrics.json")
    assert (metrics["n"], metrics["gold_coverage"], metrics["setting"]["corpus_size"]) == (3, 1, len(passages))


def test_each_hub_split_gives_a_seeded_sample(monkeypatch):
    def load_dataset(name, config, split):
        rows = [
            {"id": f"{name} {config} {split} {n}", "question": f"{name} {split} {n}?", "answer": "A"} for n in range(99)
        ]
        return datasets.Dataset.from_list(rows)

    monkeypatch.setattr(datasets, "load_dataset", load_dataset)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    one, other = (questions.load(train=["train", "hf://a/b:train"], eval="dev", sample=10, validation=0) for _ in "12")
    sources, numbers = zip(*(example.question.id.rsplit(" ", 1) for example in one.train), strict=True)
    assert sources == ("hotpotqa/hotpot_qa distractor train", "a/b None train") * 10
    assert one == other and max(map(int, numbers)) > 50 and len(one.eval) == 99


def test_limits_and_the_validation_slice_draw_on_every_type_of_a_sorted_file():
    first = DATA.train[0]
    kinds = ["2hop"] * 60 + ["3hop"] * 60
    file = [replace(first, question=replace(first.question, id=str(n)), type=kind) for n, kind in enumerate(kinds)]
    splits = split_several([file], file, limit=15, train_limit=15, validation=15)
    assert all({e.type for e in part} == {*kinds} for part in (splits.train, splits.validation, splits.eval))
    shuffled = split_several(
        [], file[::2][:20] + file[60:70] + file[1:9:2] + file[70:] + file[9:11], limit=5, train_limit=None, validation=0
    )
    assert shuffled.eval == file[:10:2]


def test_derivations_are_read_in_both_layouts_and_a_bad_one_is_named(tmp_path, fails):
    train, steps = write(tmp_path / "train.json", ROWS), [[["T", 0, ["s", "r", "o"]]]]
    for content in ({ROWS[0]["_id"]: steps}, [{"_id": ROWS[0]["_id"], "derivations": steps}]):
        data = questions.load(train=str(train), eval=str(train), derivations=str(write(tmp_path / "r4c.json", content)))
        assert [e.labels.derivations for e in data.train] == [(("T", "s", "r", "o"),), (), ()]
    write(tmp_path / "r4c.json", [{"_id": "1", "derivations": [["T"]]}])
    assert "r4c.json" in fails("train", f"data.train={train}", f"data.eval={train}", "data.derivations=r4c.json")
