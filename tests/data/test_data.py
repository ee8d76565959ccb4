import json
from dataclasses import replace

import pyarrow
import pyarrow.parquet
import pytest

from helpers import SHARED, needs_shared, official, passage, write
from imrag.data.encyclopedia import generate
from imrag.data.questions import read_questions
from imrag.data.splits import labels_of, split
from imrag.errors import DataError
from imrag.index import corpus
from imrag.index.questions import load as load_splits

EXAMPLES = list(generate(train_size=1, eval_size=6).eval)
ROWS = [official(example) for example in EXAMPLES]


def hub_row(row):
    def columns(pairs, name):
        return {"title": [pair[0] for pair in pairs], name: [pair[1] for pair in pairs]}

    return {key: row[key] for key in ("question", "answer", "type", "level")} | {
        "id": row["_id"],
        "context": columns(row["context"], "sentences"),
        "supporting_facts": columns(row["supporting_facts"], "sent_id"),
    }


def contents(examples):
    return [
        (e.question, e.paragraphs, e.labels.answer, e.labels.supporting_facts, set(e.labels.gold)) for e in examples
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [json.dumps(ROWS, indent=2), "\r\n\r\n".join(json.dumps(hub_row(row)) for row in ROWS)],
    ids=["json", "lines"],
)
def test_layouts_and_encodings_read_alike(tmp_path, text, encoding):
    (tmp_path / "file").write_bytes(text.encode(encoding))
    assert contents(read_questions(tmp_path / "file")) == contents(EXAMPLES)


def test_parquet_reads_as_a_file_and_through_datasets(tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "datasets")
    (tmp_path / "hub").mkdir()
    table = pyarrow.Table.from_pylist([hub_row(row) for row in ROWS])
    for name in ("train", "validation"):
        pyarrow.parquet.write_table(table, tmp_path / "hub" / f"{name}.parquet")
    assert contents(read_questions(tmp_path / "hub" / "train.parquet")) == contents(EXAMPLES)
    data = load_splits(train="train[:2]", eval="validation[2:]", hub=str(tmp_path / "hub"), hub_config=None)
    assert contents([*data.train, *data.eval]) == contents(EXAMPLES)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no questions"),
        (b'{"_id": "a", "question": "q"}\n{"_id": ', "line 2, column 9: not JSON"),
        (b'[{"_id": "a"}]', "record 1: 'question' is missing"),
        (b'[{"_id": "a", "question": "q"}, {"_id": "a", "question": "r"}]', "record 2: id 'a' is also at"),
        (b'[{"_id": "a", "question": "q", "context": [["x"]]}]', "'context' must be a list of"),
        (b'[{"_id": "a", "question": "q", "answer": "x", "supporting_facts": [["t", 1.5]]}]', "whole number"),
        (b'\n{"_id": "a", "question": "\xcc\xee\xf1\xea\xe2\xe0"}', "line 2: not UTF-8"),
        (b"[1]", "expected an object"),
        (b"[" * 100_000, "nested too deeply"),
        (b"PAR1 cut short", "damaged parquet"),
    ],
    ids=range(10),
)
def test_a_malformed_file_is_named_with_its_place(tmp_path, content, message):
    (tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(DataError, match=f"bad.json.*{message}"):
        read_questions(tmp_path / "bad.json")


def test_a_fact_past_the_last_sentence_is_kept_with_one_warning(tmp_path, capsys):
    rows = [row | {"supporting_facts": [[row["context"][0][0], 902]]} for row in ROWS]
    examples = read_questions(write(tmp_path / "odd.json", rows))
    assert examples[0].labels.supporting_facts[0][1] == 902
    assert capsys.readouterr().err.count("warning") == 1


def test_training_is_refused_without_gold_text(tmp_path):
    examples = read_questions(write(tmp_path / "wiki.json", [ROWS[0] | {"context": [["Other", ["Text."]]]}]))
    assert labels_of(examples)[0].answer == ROWS[0]["answer"]
    with pytest.raises(DataError, match="eval-0 lacks the text of a gold passage"):
        labels_of(examples, with_gold_text=True)


def test_titles_stay_as_given_and_one_title_keeps_both_texts(tmp_path):
    twins = (passage("Tom &amp; Jerry", "A cartoon."), passage("Tom &amp; Jerry", "A duo."))
    examples = [replace(EXAMPLES[0], paragraphs=twins), replace(EXAMPLES[1], paragraphs=twins[:1])]
    pool = corpus.pooled(data=split([], examples, limit=None, train_limit=None, validation=0), cache=tmp_path)
    assert sorted(map(str, pool.passages)) == ["Tom & Jerry: A cartoon.", "Tom & Jerry: A duo."]
    assert {p.title for p in pool.passages} == {"Tom &amp; Jerry"}


def test_limits_change_neither_the_pool_nor_the_validation_slice(tmp_path):
    whole, limited = generate(train_size=50), generate(train_size=50, limit=2, train_limit=3)
    assert (len(limited.train), len(limited.eval)) == (3, 2)
    assert corpus.pooled(data=whole, cache=tmp_path).hash == corpus.pooled(data=limited, cache=tmp_path).hash
    assert whole.validation == limited.validation


def test_validation_is_hard_and_never_trained_on():
    train = [replace(e, level="hard" if n % 3 == 0 else "easy") for n, e in enumerate(generate(eval_size=60).eval)]
    data = split(train, [], limit=None, train_limit=None, validation=10)
    assert [example.level for example in data.validation] == ["hard"] * 10
    assert len(data.train) == 50
    assert not set(data.train) & set(data.validation)


def test_the_encyclopedia_is_seeded_answerable_and_unseen_at_evaluation():
    data = generate()
    assert data == generate() != generate(world_seed=1)
    assert {example.type for example in data.eval} == {"bridge", "comparison"}
    trained_on = {p.title for example in [*data.train, *data.validation] for p in example.paragraphs}
    for example in data.eval:
        assert not trained_on & {p.title for p in example.paragraphs}
        assert len(example.labels.gold) == 2
        assert any(example.labels.answer in str(p) for p in example.labels.gold)


@needs_shared
def test_real_layouts_load():
    read = {path.name: read_questions(path) for path in (SHARED / "layouts").glob("[ho]*")}
    assert read["hub_distractor.parquet"] == read["hub_distractor.jsonl"]
    assert all(example.labels is None for example in read["official_test_unlabelled.json"])
    assert all(len(example.labels.gold) == 2 for example in read["official_train.json"])
    assert any(len(example.labels.gold) < 2 for example in read["official_dev_fullwiki.json"])
