"""Other systems' files in `imrag score` and `imrag report`, and one reward for every row."""

import csv
import json

import pytest

from helpers import lines, official, write
from imrag.data.encyclopedia import generate
from imrag.evaluation.other_systems import read_monologues

EXAMPLES = generate(train_size=1, eval_size=8, validation=0).eval
PROMPT = "Call <search> query </search>, then answer as in <answer> Oslo </answer>. Question: {}\n"


def trajectory(example):
    rounds = (
        f'<think>Hm.</think><search> {p.title} </search>\n\n<information>Doc 1(Title: "{p.title}") {p.text}\n'
        'Doc 2(Title: "Trap (film)") <answer>no</answer>\n</information>\n\n'
        for p in example.labels.gold
    )
    return f"{''.join(rounds)}<answer> {example.labels.answer} </answer>"


def flashrag(number, example):
    found = [{"id": "1", "contents": f'"{p.title}"\n{p.text}'} for p in example.labels.gold]
    output = {"retrieval_result": found, "pred": example.labels.answer}
    return {"id": f"dev_{number}", "question": example.question.text.lower(), "golden_answers": [], "output": output}


LAYOUTS = {
    "official": {"answer": {e.question.id: e.labels.answer for e in EXAMPLES}},
    "flashrag": [flashrag(*pair) for pair in enumerate(EXAMPLES)],
    "verl": [{"input": PROMPT.format(e.question.text), "output": trajectory(e)} for e in EXAMPLES],
    "whole": [{"sequences_str": PROMPT.format(e.question.text) + trajectory(e)} for e in EXAMPLES],
}


@pytest.fixture
def evaluating(tmp_path):
    write(tmp_path / "dev.json", list(map(official, EXAMPLES)))
    return ["eval", "data.train=null", "data.eval=dev.json", "agent=rag", "answerer=none"]


def table(path):
    return {row["system"]: row for row in csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines())}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_another_systems_file_is_scored_and_paired(succeeds, evaluating, tiny, tmp_path, layout):
    write(tmp_path / "theirs.json", LAYOUTS[layout])
    assert json.loads(succeeds("score", "theirs.json", "dev.json").out)["em"] == 1
    succeeds(*evaluating, "answerer=plain", f"answerer.model={tiny['t5']}", "reward=none", "out=ours")
    printed = succeeds(
        "report", "ours", "theirs.json", "--metrics", "em,passage_all", "--out", "t.csv", "--out", "p.html"
    )
    row = table(tmp_path / "t.csv")["theirs.json"]
    assert (float(row["em_diff"]), row["paired"], row["passage_all"]) == (1, "8", "" if layout == "official" else "1.0")
    assert "†" not in printed.out
    assert "100.0" in succeeds("report", "theirs.json", "--gold", "dev.json").out


def test_a_trajectory_gives_its_rounds(tmp_path):
    (first, *_) = read_monologues(write(tmp_path / "theirs.json", LAYOUTS["whole"]), [e.question for e in EXAMPLES])
    assert [(r.thought, r.query, [p.title for p in r.kept]) for r in first.rounds] == [
        ("Hm.", gold.title, [gold.title, "Trap (film)"]) for gold in EXAMPLES[0].labels.gold
    ]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([{"question": "Other?", "output": "<answer>x</answer>"}], "none of its questions"),
        (LAYOUTS["verl"][:1] * 2, "record 2: this question has an earlier row"),
        ([{"question": "Q?", "output": {}}], "record 1: 'output' has no 'pred'"),
        ([{"trajectory": "<answer>x</answer>"}], "record 1: 'question' is missing"),
    ],
)
def test_a_file_that_cannot_be_scored_is_named(fails, evaluating, tmp_path, rows, cause):
    assert cause in fails("score", write(tmp_path / "theirs.json", rows), "dev.json")


def test_every_row_is_scored_on_a_reward_that_one_of_them_has(succeeds, evaluating, tmp_path):
    for out, more in {
        "paid": ["reward=coverage"],
        "unpaid": ["reward=none", "agent.top_k=1"],
        "known": ["reward=coverage", "agent.top_k=1"],
    }.items():
        succeeds(*evaluating, *more, f"out={out}")
    succeeds("report", "paid", "unpaid", "--metrics", "reward/coverage", "--out", "t.csv")
    expected = sum(line["rounds"][0]["rewards"]["coverage"] for line in lines(tmp_path / "known/monologues.jsonl")) / 8
    assert float(table(tmp_path / "t.csv")["unpaid"]["reward/coverage"]) == pytest.approx(expected) != 0
