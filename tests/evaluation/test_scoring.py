import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import SHARED, load, needs_shared, write
from imrag.data.splits import passage_em
from imrag.evaluation.intervals import interval
from imrag.evaluation.official import answer_scores

GOLD = [
    {"_id": "a", "question": "?", "answer": "The Red Fox", "supporting_facts": [["A", 0], ["B", 1]]},
    {"_id": "b", "question": "?", "answer": "yes", "supporting_facts": [["C", 0]]},
]


@pytest.mark.parametrize(
    ("prediction", "gold", "em", "f1"),
    [
        ("the Red, fox!", "Red Fox", 1, 1),
        ("a red fox den", "red fox", 0, 0.8),
        ("yes it is", "yes", 0, 0),
        ("no", "no way", 0, 0),
        ("Parisian", "Paris", 0, 0),
        ("", "Paris", 0, 0),
        ("the", "a", 1, 0),
    ],
)
def test_answers_score_by_the_official_rules(prediction, gold, em, f1):
    assert answer_scores(prediction, gold)[:2] == pytest.approx((em, f1))


@pytest.mark.parametrize(
    ("prediction", "gold", "em", "f1"),
    [
        *((one, other, 0, 0) for one, other in [("25", "2.5"), ("7", "−7"), ("5", ".5"), ("1020", "10-20")]),
        *((one, other, 0, 0) for one, other in [("", "A"), ("the", "a"), ("B", "B+"), ("C", "C#"), ("", "?")]),
        *((one, other, 1, 1) for one, other in [("a", "A"), ("9400", "9,400"), ("-7.", "−7"), ("10–20", "10-20")]),
        *((one, other, 1, 1) for one, other in [("“The Fox”", "fox"), ("２０", "20"), ("北京。", "北京"), ("%", "%")]),
        ("102", "10²", 0, 0),
        ("vitamin", "vitamin A", 0, 2 / 3),
        ("北京", "北京大学", 0, 2 / 3),
        ("no way", "no", 0, 0),
    ],
)
def test_own_answers_keep_what_changes_their_meaning(prediction, gold, em, f1):
    assert answer_scores(prediction, gold, own=True)[:2] == pytest.approx((em, f1))


@pytest.mark.parametrize(
    ("row", "em"),
    [({}, 0), ({"supporting_facts": [["A", 0]]}, 1), ({"dataset": "hotpotqa"}, 1), ({"id": "5a" + "0" * 22}, 1)],
)
def test_only_a_benchmarks_question_has_the_official_blind_spots(tmp_path, succeeds, row, em):
    row = {"id": "a", "question": "?", "answer": "2.5"} | row
    predictions = write(tmp_path / "p.json", {"answer": {row["id"]: "25"}})
    printed = succeeds("score", predictions, write(tmp_path / "gold.json", [row]))
    assert json.loads(printed.out)["em"] == em == ("official rules misjudge 1 answer" in printed.err)


@given(st.text("ab yesno.", max_size=12), st.text("ab yesno.", max_size=12))
def test_f1_is_symmetric_and_bounded(one, other):
    assert 0 <= answer_scores(one, other).f1 == pytest.approx(answer_scores(other, one).f1)
    assert answer_scores(one, other).f1 <= 1


def test_a_missing_prediction_scores_zero_and_is_counted(tmp_path, succeeds):
    predictions = write(tmp_path / "p.json", {"answer": {"a": "red fox", "other": "x"}, "sp": {"a": [["A", 0]]}})
    scores = json.loads(succeeds("score", predictions, write(tmp_path / "gold.json", GOLD)).out)
    expected = {
        "em": 0.5,
        "sp_em": 0,
        "sp_f1": 1 / 3,
        "joint_recall": 0.25,
        "n": 2,
        "missing_answers": 1,
        "missing_sp": 1,
    }
    assert {key: scores[key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("predictions", "message"),
    [([], "expected {"), ({"answer": {"a": ["x"]}}, "answer for a must be text"), ({"sp": {"a": [1]}}, "'sp' for a")],
)
def test_malformed_predictions_are_named(tmp_path, fails, predictions, message):
    assert message in fails("score", write(tmp_path / "p.json", predictions), write(tmp_path / "gold.json", GOLD))


@needs_shared
def test_score_matches_the_official_script(succeeds):
    printed = succeeds("score", SHARED / "scoring/cogqa_predictions.json", SHARED / "hotpotqa/dev.json")
    expected = load(SHARED / "scoring/cogqa_expected.json")
    assert {key: json.loads(printed.out)[key] for key in expected} == pytest.approx(expected, abs=1e-9, rel=0)


@pytest.mark.parametrize("arguments", [["score", "p.json", "gold.json"], ["--help"], ["train", "--help"]], ids=" ".join)
def test_score_and_help_do_not_import_torch(tmp_path, arguments):
    write(tmp_path / "p.json", {"answer": {}})
    write(tmp_path / "gold.json", GOLD)
    command = [sys.executable, "-X", "importtime", "-m", "imrag", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "imrag.errors" in imported
    assert "torch" not in imported
    assert "train" in arguments or "imrag.evaluation.intervals" not in imported


def test_passage_em_wants_the_gold_passages_first():
    assert passage_em(["B", "A", "C"], ["A", "B"])
    assert not passage_em(["A", "C", "B"], ["A", "B"])
    assert not passage_em(["A"], ["A", "B"])


def test_an_interval_agrees_with_the_normal_approximation():
    sample = np.random.default_rng(1).random(1000) < 0.3
    margin = 1.96 * sample.std() / 1000**0.5
    assert interval(sample.tolist()) == pytest.approx((sample.mean() - margin, sample.mean() + margin), abs=0.004)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("values", [[0.25], [0.25] * 7])
def test_one_question_or_constant_scores_give_an_interval_of_no_width(values):
    assert interval(values) == (0.25, 0.25)
