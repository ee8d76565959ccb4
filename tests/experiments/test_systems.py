"""Sweeps over a file of systems, and the evaluations that are built on them."""

import csv
import shutil
from dataclasses import replace

import pytest

from helpers import ROOT, answering, labels, lines, load, official, passage, write
from imrag.data.encyclopedia import generate
from imrag.data.splits import Splits
from imrag.evaluation.perturbations import GIVEN_NAMES, changed
from imrag.experiments.cli import main
from imrag.experiments.runner.system_files import expand
from imrag.types import Example, Question

ROWS = [official(example) for example in generate(eval_size=8).eval]
CHEAP = ["eval", "data.train=null", "reward=none", "out=s", "--multirun"]
REISS = passage("Anton Reiss", "Anton Karl Reiss (born 1950) is a composer.", "He taught his pupils in Graz.")
OPERA = passage("Mirela", "Mirela is an opera by Anton Reiss for Anton Lind, and he sang it.")
ASKED = Question(id="1", text="Where did Anton Reiss teach, after his opera?")
PERSON = Example(question=ASKED, paragraphs=(REISS, OPERA), labels=labels(REISS, OPERA, answer="Graz"))


def report(succeeds, tmp_path, *options):
    succeeds("report", "s", "--out", "t.csv", *options)
    with (tmp_path / "t.csv").open() as file:
        return {row["system"]: row for row in csv.DictReader(file)}


def splits(*examples):
    return Splits(train=(), validation=(), eval=examples, everything=examples)


def test_each_data_file_gets_a_table_in_which_rows_meet_their_own_baselines(succeeds, tmp_path):
    write(tmp_path / "a.json", ROWS[:4])
    write(tmp_path / "b.json", ROWS[4:])
    data = ["data.train=b.json", "data.eval=a.json", "reward=none"]
    succeeds("train", *data, "agent=title_links", "answerer=none", "retriever.k1=0.7", "out=saved")
    (tmp_path / "rows.yaml").write_text("gold vs saved: agent=oracle\nsaved: run=saved\n")
    shared = ["data.eval=a.json,b.json", "agent=rag", "answerer=none", "agent.top_k=1"]
    printed = succeeds(*CHEAP, *shared, "systems=rows.yaml").out
    assert printed.count("Differences are paired") == 2
    assert "Not alike" not in printed
    table = report(succeeds, tmp_path)
    for file in ("data.eval=a.json", "data.eval=b.json"):
        gold, saved = (table[f"{file}: {name}"] for name in ("gold vs saved", "saved"))
        assert (gold["baseline"], gold["paired"], saved["baseline"]) == (f"{file}: saved", "4", "")
        assert (float(gold["passages"]), float(saved["passages"])) == (2, 1)
        assert float(saved["seconds"]) > 0
    assert sum("k1: 0.7" in path.read_text() for path in tmp_path.glob("s/*/config.yaml")) == 2
    assert "seconds" not in "".join(path.read_text() for path in tmp_path.glob("s/*/m*.json*"))


def test_a_resumed_evaluation_counts_the_time_of_its_saved_chunks(succeeds, tmp_path):
    replies = [(200, {"choices": [{"message": {"content": "Graz"}}]})] * 2
    write(tmp_path / "a.json", ROWS[:2])
    with answering(lambda _, body, __: replies.pop() if body and len(replies) != 1 else (404, {})) as url:
        served = ["answerer=openai", f"answerer.url={url}/v1", "answerer.model=any", "stages.eval.chunk_size=1"]
        command = [*CHEAP[:-1], "data.eval=a.json", "agent=closed_book", *served]
        assert main(command) == 1
        chunk = tmp_path / "s/stages/eval.unfinished/work/0.json"
        write(chunk, [load(chunk)[0] | {"seconds": 1e6}])
        replies *= 2
        succeeds(*command)
    assert load(tmp_path / "s/stages/eval/stage.json")["seconds_per_question"] == pytest.approx(5e5, rel=0.01)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected a line for each system"),
        ("7", "rows.yaml"),
        ("a: [", "not a YAML mapping"),
        ("a: seed=1\na: seed=2", "duplicate key"),
        ("a b: seed=1", "a b: write NAME"),
        ("a vs b: seed=1", "no other line is called b"),
        ("a: {seed: 1}", "as on the command line"),
        ("a: rag", "a: 'rag' is not an override"),
        ("a: out=x", "out=x belongs on the command line"),
        ("b:", "only=a: systems=rows.yaml has b"),
    ],
)
def test_a_bad_file_of_systems_is_named(fails, tmp_path, text, message):
    (tmp_path / "rows.yaml").write_text(text)
    assert message in fails(*CHEAP, "systems=rows.yaml", "only=a")


@pytest.mark.parametrize(("name", "left_out"), [("all", set()), ("small", {"search_r1", "tool_calling"})])
def test_the_comparison_has_every_agent(name, left_out):
    _, systems = expand([f"systems={name}"])
    agents = {path.stem for path in (ROOT / "conf/agent").glob("*.yaml")} - left_out
    assert agents <= {name.split()[0] for name in systems}


def test_wrong_passages_replace_gold_ones_and_the_result_is_a_ceiling(succeeds, tmp_path):
    write(tmp_path / "a.json", ROWS)
    succeeds(*CHEAP, "data.eval=a.json", "agent=rag", "answerer=none", "retriever=noisy", "retriever.wrong=0.5,1")
    table = report(succeeds, tmp_path, "--metrics", "passage_recall")
    figures = [[float(row[key]) for key in ("passage_recall", "passages", "ceiling")] for row in table.values()]
    assert figures == [[0.5, 2, 1], [0, 2, 1]]
    for record in lines(next(tmp_path.glob("s/*wrong-1*/monologues.jsonl"))):
        answer, kept = record["gold"]["answer"], record["rounds"][0]["kept"]
        assert answer in ("yes", "no") or answer in record["question"] or answer not in str(kept)


def test_changed_questions_are_asked_and_paired_with_their_originals(succeeds, fails, tmp_path):
    write(tmp_path / "a.json", ROWS)
    agent = ["data.eval=a.json", "agent=rag", "answerer=none", "corpus=distractor"]
    succeeds(*CHEAP, *agent, "systems=robustness", "only=unchanged,typos")
    _, *rows = report(succeeds, tmp_path).values()
    assert [(row["baseline"], row["paired"], row["not_alike"]) for row in rows] == [("unchanged", "8", "")]
    queries = [record["rounds"][0]["query"] for path in tmp_path.glob("s/*/mono*") for record in lines(path)]
    assert len(set(queries)) == 2 * len(ROWS)
    assert "is for `imrag eval`" in fails("train", "data.train=a.json", *agent, "+stages.eval.change=typos")


def test_each_change_keeps_the_rest_of_the_question():
    names = ("prefix", "typos", "lower_case", "no_punctuation")
    prefix, typos, lower, bare = (changed(splits(PERSON), "eval", name).eval[0].question.text for name in names)
    assert prefix.endswith(f" {ASKED.text}")
    assert sum(one != other for one, other in zip(typos.split(), ASKED.text.split(), strict=True)) == 1
    assert (lower, bare) == (ASKED.text.lower(), "Where did Anton Reiss teach after his opera")


def test_a_pair_differs_in_one_persons_name_and_pronouns():
    nobody = replace(PERSON, question=Question(id="2", text="Who wrote Mirela?"))
    (man,), (woman,) = (changed(splits(PERSON, nobody), "eval", side).eval for side in GIVEN_NAMES)
    for example, side, (he, his) in [(man, "man", ("He", "his")), (woman, "woman", ("She", "her"))]:
        name = example.paragraphs[0].title
        assert name.removesuffix(" Reiss") in GIVEN_NAMES[side]
        assert example.question.text == f"Where did {name} teach, after {his} opera?"
        assert example.paragraphs[0].text == f"{name} (born 1950) is a composer. {he} taught {his} pupils in Graz."
        assert example.paragraphs[1].text == OPERA.text.replace("Anton Reiss", name)
        assert (example.labels.gold, example.labels.titles) == (example.paragraphs, (name, "Mirela"))


def test_fairness_finds_the_gap_of_a_reader_that_the_passages_make_unfair(succeeds, fails, tmp_path):
    def reply(_, body, __):
        said = "nowhere" if "She taught" in str(body) else "Graz"
        return 200, {"choices": [{"message": {"content": said}}]}

    write(tmp_path / "a.json", [official(PERSON), *ROWS[:2]])
    with answering(reply) as url:
        served = ["answerer=openai", f"answerer.url={url}/v1", "answerer.model=any"]
        succeeds(*CHEAP, "data.eval=a.json", "agent=rag", "agent.top_k=2", *served, "systems=fairness")
    gaps = [(row["f1_diff"], row["n"], row["not_alike"]) for row in report(succeeds, tmp_path).values()]
    assert gaps == [("", "1", ""), ("-1.0", "1", ""), ("", "1", ""), ("0.0", "1", "")]
    shutil.rmtree(tmp_path / "s")
    alone = [*CHEAP[:-1], "agent=rag", "answerer=none", "+stages.eval.change=woman"]
    assert "no question names a man" in fails(*alone, f"data.eval={write(tmp_path / 'b.json', ROWS)}")
    assert "rewrites passages" in fails(*alone, "data.eval=a.json", "corpus=fullwiki", "corpus.path=a.json")


def test_a_list_of_files_is_one_value_of_a_sweep(succeeds, tmp_path):
    for name, rows in {"a": ROWS[:3], "b": ROWS[3:6], "c": ROWS[6:]}.items():
        write(tmp_path / f"{name}.json", rows)
    searching = ["agent=rag", "answerer=none", "reward=none", "data.eval=c.json"]
    succeeds("eval", *searching, "data.train=[a.json,b.json],a.json", "out=s", "--multirun")
    succeeds("eval", *searching, "data.train=[a.json,b.json]", "out=alone")
    sizes = sorted(load(path)["setting"]["corpus_size"] for path in tmp_path.glob("s/*/metrics.json"))
    assert len(sizes) == 2 and sizes[0] < sizes[1] == load(tmp_path / "alone/metrics.json")["setting"]["corpus_size"]
