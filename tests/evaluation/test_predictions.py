"""Predictions in the layouts of 2WikiMultihopQA's and MuSiQue's scorers."""

import json

import pytest

from helpers import lines, load, write

RAG = ["eval", "agent=rag", "agent.top_k=2", "answerer=none", "reward=none", "data.train=null", "out=run"]
TEXTS = {"Granite": "Granite is a rock.", "Heron": "A heron nests by the Tarn.", "Tarn": "The Tarn is a cold lake."}
QUESTION = "How cold is the lake where a heron nests?"
MUSIQUE = {
    "id": "2hop__1_2",
    "question": QUESTION,
    "answer": "cold",
    "paragraphs": [
        {"idx": n, "title": title, "paragraph_text": text, "is_supporting": n > 0}
        for n, (title, text) in enumerate(TEXTS.items())
    ],
}


@pytest.mark.parametrize("labels", [{"answer": "cold", "supporting_facts": [["Tarn", 0]]}, {}])
def test_2wiki_predictions_have_the_evidence_key_even_for_a_test_split(succeeds, tmp_path, labels):
    row = {"_id": "a", "question": QUESTION, "context": [[t, [text]] for t, text in TEXTS.items()], "evidences": []}
    succeeds(*RAG, f"data.eval={write(tmp_path / 'dev.json', [row | labels])}")
    assert load(tmp_path / "run/predictions.json")["evidence"] == {"a": []}
    assert not (tmp_path / "run/predictions.jsonl").exists()


def test_musique_predictions_are_lines_that_score_as_the_run_did(succeeds, tmp_path):
    gold = write(tmp_path / "dev.jsonl", MUSIQUE)
    succeeds(*RAG, f"data.eval={gold}")
    (row,) = lines(tmp_path / "run/predictions.jsonl")
    assert sorted(row.pop("predicted_support_idxs")) == [1, 2]
    assert row == {"id": "2hop__1_2", "predicted_answer": "", "predicted_answerable": True}
    scores = [succeeds("score", f"run/predictions.{suffix}", gold).out for suffix in ("json", "jsonl")]
    assert [json.loads(text)["sp_f1"] for text in scores] == [1, 1]


def test_musique_lines_from_elsewhere_are_scored_or_refused_by_line(succeeds, fails, tmp_path):
    gold, path = write(tmp_path / "dev.jsonl", MUSIQUE), tmp_path / "theirs.jsonl"
    row = {"id": "2hop__1_2", "predicted_answer": "very cold", "predicted_support_idxs": [1, 0, 7]}
    scores = json.loads(succeeds("score", write(path, row), gold).out)
    assert [scores[key] for key in ("f1", "sp_prec", "sp_recall")] == pytest.approx([2 / 3, 1 / 3, 1 / 2])
    for broken in (row | {"predicted_support_idxs": 1}, row | {"predicted_answer": []}, {"id": "b"}):
        path.write_text(f"{json.dumps(row)}\n{json.dumps(broken)}\n")
        assert "theirs.jsonl, line 2" in fails("score", path, gold)


def test_musique_full_gets_a_line_for_each_row_and_each_line_is_scored_on_its_own_row(succeeds, fails, tmp_path):
    other = MUSIQUE | {"id": "2hop__3_4", "question": "What is granite?"}
    rows = [other | {"answerable": False}, MUSIQUE, other, MUSIQUE | {"answerable": False}]
    gold = write(tmp_path / "full.json", rows)
    succeeds(*RAG, f"data.eval={gold}")
    written = lines(tmp_path / "run/predictions.jsonl")
    assert [(line["id"], line["predicted_answerable"]) for line in written] == [(row["id"], True) for row in rows]

    theirs = [{"id": row["id"], "predicted_answer": "cold" * row.get("answerable", True)} for row in rows]
    assert json.loads(succeeds("score", write(tmp_path / "p.json", theirs), gold).out)["em"] == 1
    assert "id '2hop__3_4' is also predicted" in fails("score", "p.json", write(gold, [MUSIQUE, other]))


def test_both_twins_of_an_unlabelled_musique_full_are_asked(succeeds, tmp_path):
    paragraphs = [{"title": title, "paragraph_text": text} for title, text in TEXTS.items()]
    rows = [{"id": "2hop__1_2", "question": QUESTION, "paragraphs": own} for own in (paragraphs, paragraphs[1::-1])]
    succeeds(*RAG, f"data.eval={write(tmp_path / 'test.json', rows)}", "corpus=distractor")
    written = [(line["id"], set(line["predicted_support_idxs"])) for line in lines(tmp_path / "run/predictions.jsonl")]
    assert written == [("2hop__1_2", {1, 2}), ("2hop__1_2", {0})]
