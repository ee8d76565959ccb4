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
