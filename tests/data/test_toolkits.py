"""Layouts that nest their labels, repeat their ids or judge passages that share a title."""

import json

import pytest

from helpers import lines, load, write
from imrag.data import passage_files
from imrag.data.questions import read_questions
from imrag.errors import DataError

FERRY = {"title": "Ferry", "text": "The ferry to Holm leaves from Sund at noon."}
BUS = {"title": "Bus", "text": "The bus to the quay runs every hour."}
RAG = ["eval", "agent=rag", "agent.top_k=1", "answerer=none", "reward=none", "data.train=null", "index=ix", "out=run"]


def read(tmp_path, *rows):
    return read_questions(write(tmp_path / "rows.json", rows))


def chat(text):
    return [{"role": "system", "content": "Be brief."}, {"role": "user", "content": text}]


@pytest.mark.parametrize(
    "row",
    [
        {"question": "From where?", "answer": "Sund", "aliases": ["Sundby"]},
        {"question": "From where?", "answer": "Sund", "Acceptable answers": "['Sundby']"},
        {"question": "From where?", "answer": {"value": "Sund", "aliases": ["Sundby"], "type": "Entity"}},
        {"question": "From where?", "answer": "{'value': 'Sund', 'aliases': ['Sundby']}"},
        {"question": "From where?", "answers": [{"text": "Sund", "aliases": ["Sundby"]}]},
        {"input": "From where?", "output": [{"answer": "Sund"}, {"provenance": []}, {"answer": "Sundby"}]},
        {"prompt": chat("From where?"), "reward_model": {"ground_truth": ["Sund", "Sundby"]}},
        {
            "prompt": chat("Search first. Question: From where?\n"),
            "reward_model": {"ground_truth": {"target": ["Sund", "Sundby"]}},
        },
    ],
)
def test_nested_questions_and_aliases_are_found(tmp_path, row):
    (example,) = read(tmp_path, row)
    assert (example.question.text, example.labels.answer, example.labels.aliases) == (
        "From where?",
        "Sund",
        ("Sundby",),
    )


def test_aliases_in_a_cell_are_split_at_semicolons_but_not_at_commas(tmp_path, capsys):
    (tmp_path / "q.csv").write_text('question,answer,aliases\n?,Sund,Sundby; Old Sund\n?,Holm,"Holm, Norway"\n')
    first, second = read_questions(tmp_path / "q.csv")
    assert {"Sundby", "Old Sund"} <= set(first.labels.aliases) and second.labels.aliases == ("Holm, Norway",)
    assert "does not separate 'aliases'" in capsys.readouterr().err


def test_an_id_is_unique_only_within_its_data_source(tmp_path):
    rows = [{"id": "test_0", "question": "?", "golden_answers": ["x"], "data_source": s} for s in ("nq", "hotpotqa")]
    assert [(e.question.id, e.type, e.labels.own) for e in read(tmp_path, *rows)] == [
        ("nq:test_0", "nq", True),
        ("hotpotqa:test_0", "hotpotqa", False),
    ]
    with pytest.raises(DataError, match="record 3: id 'nq:test_0' is also at"):
        read(tmp_path, *rows, rows[0])


@pytest.mark.parametrize(
    "labels",
    [
        {"answers": ["Sund"], "positive_ctxs": [FERRY | {"passage_id": "7"}], "hard_negative_ctxs": [BUS]},
        {"answer": "Sund", "evidence_list": [{"title": "Ferry", "fact": "leaves from Sund at noon."}]},
        {"output": [{"answer": "Sund", "provenance": [{"title": "Ferry"}]}], "input": "unused"},
    ],
)
def test_other_toolkits_gold_passages_are_scored(tmp_path, succeeds, labels):
    articles = [{"title": p["title"], "body": p["text"], "author": None} for p in (FERRY, BUS)]
    succeeds("index", write(tmp_path / "news.json", articles), "out=ix")
    rows = [{"query": question} | labels for question in ("When does the ferry leave?", "When does the bus run?")]
    succeeds(*RAG, f"data.eval={write(tmp_path / 'q.json', rows)}")
    assert load(tmp_path / "run/metrics.json")["passage_recall"] == 0.5


@pytest.mark.parametrize("key", ["reference_context_ids", "Relevant docs", "doc_id"])
def test_gold_passages_that_cannot_be_read_are_named(tmp_path, capsys, key):
    read(tmp_path, {"question": "?", "answer": "Sund", key: ["7"]})
    assert f"no gold passages were read from '{key}'" in capsys.readouterr().err


def test_2wikis_corpus_of_linked_paragraphs_keeps_its_sentences(tmp_path):
    row = {"id": "1", "title": "Holm", "sentences": ["An isle.", "It is flat."], "mentions": [{"ref_url": "Isle"}]}
    ((passage, numbered),) = map(passage_files.to_passage, passage_files.read(write(tmp_path / "para.jsonl", row)))
    assert (passage.title, passage.sentences, numbered) == ("Holm", ("An isle.", "It is flat."), True)
    assert not passage_files.holds_passages(write(tmp_path / "chat.json", chat("Hello there")))


def beir(folder, passages, query, qrels):
    (folder / "qrels").mkdir(parents=True)
    rows = [{"_id": id_, "title": title, "text": text} for id_, (title, text) in passages.items()]
    (folder / "corpus.jsonl").write_text("\n".join(map(json.dumps, rows)))
    write(folder / "queries.jsonl", {"_id": "1", "text": query})
    (folder / "qrels/test.txt").write_text(qrels)
    return folder


CHUNKS = {"a": ("Guide", FERRY["text"]), "b": ("Guide", BUS["text"]), "c": ("Fares", "A ticket costs four crowns.")}
TWINS = {"1": ("", "When does the ferry leave?"), "2": ("", "What time is the ferry?"), "3": ("", "Who sells fish?")}


@pytest.mark.parametrize(
    ("passages", "qrels", "recall"),
    [
        (CHUNKS, "1 0 a 1\n1 0 b 2\n1 0 c 0\n", 0.5),
        (CHUNKS, "1\tQ0\tb\t1\r\n", 0),
        (CHUNKS, "1\ta\t1\n1\tabsent\t1\n", 0.5),
        (TWINS, "query-id\tcorpus-id\tscore\n1\t2\t1\n", 1),
        (TWINS | {"1": ("", "The ferry does leave when full.")}, "1 0 2 1\n", 0),
    ],
)
def test_recall_counts_judged_passages_and_never_the_query_itself(tmp_path, succeeds, passages, qrels, recall):
    folder = beir(tmp_path / "set", passages, "When does the ferry leave?", qrels)
    succeeds("index", folder, "out=ix")
    succeeds(*RAG, f"data.eval={folder}")
    assert load(tmp_path / "run/metrics.json")["passage_recall"] == recall
    assert len(lines(tmp_path / "run/monologues.jsonl")[0]["evidence"]) == 1


def test_a_bad_line_of_trecs_judgements_is_named(tmp_path):
    with pytest.raises(DataError, match=r"test\.txt, line 2: expected a query's id"):
        read_questions(beir(tmp_path / "set", CHUNKS, "?", "1 0 a 1\n1 0 b\n"))
