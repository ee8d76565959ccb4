"""Files as people have them: each form gives what the clean file gives, or a message with its line."""

import bz2
import csv
import gzip
import io
import json

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import SHARED, load, needs_shared, write
from imrag.data import passage_files
from imrag.data.questions import read_questions
from imrag.data.table_rows import table_rows
from imrag.errors import DataError
from imrag.formats import limits
from imrag.formats.json_rows import json_rows

PAIRS = [("Who founded Café Nord, and when?", "Zoë"), ('"Ready; set" came out in?', "1990"), ("Is NA a name?", "NA")]
ROWS = [{"question": question, "answer": answer} for question, answer in PAIRS]


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def parquet(rows):
    content = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), content)
    return content.getvalue()


def saved(tmp_path, content):
    (tmp_path / "file").write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / "file"


def passages(path):
    return [passage_files.to_passage(record)[0] for record in passage_files.read(path)]


CLEAN = table([("question", "answer"), *PAIRS], lineterminator="\n")
FORMS = {
    "clean": CLEAN,
    "excel": table([("Question", "ANSWER "), *PAIRS], delimiter=";"),
    "bom": CLEAN.encode("utf-8-sig"),
    "unicode text": table([("Question", "Answer"), *PAIRS], delimiter="\t").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title and blanks": "sep=,\nQuestions\n\n" + CLEAN.replace("\n", "\n,\n\n"),
    "columns": table([("", "notes", "Correct answer", "Query"), *((7, "x", a, q) for q, a in PAIRS)]),
    "unquoted tsv": "question\tanswer\n" + "".join(f"{q}\t{a}\n" for q, a in PAIRS),
    "dpr": table([(q, repr([a])) for q, a in PAIRS], delimiter="\t"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bz2": bz2.compress(json.dumps(ROWS).encode()),
    "windows json": json.dumps(ROWS, ensure_ascii=False, indent=1).replace("\n", "\r\n"),
    "numbers": "\n".join(map(json.dumps, ROWS)).replace('"1990"', "1990.0").replace("question", "Question"),
    "wrapped": json.dumps({"version": 1, "data": ROWS}),
    "parquet": parquet(ROWS),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_question_file_reads_alike(form, tmp_path):
    examples = read_questions(saved(tmp_path, FORMS[form]))
    assert [(e.question.text, e.labels.answer) for e in examples] == PAIRS
    assert [e.question.id for e in examples] == ["1", "2", "3"]


@pytest.mark.parametrize("cell", ["['a', \"b's\"]", "['a' \"b's\"]", '["a", "b\'s"]'])
def test_a_list_in_a_cell_gives_several_answers(cell, tmp_path):
    (example,) = read_questions(saved(tmp_path, table([("question", "answers"), ("Which?", cell)])))
    assert (example.labels.answer, example.labels.aliases) == ("a", ("b's",))


def test_dprs_passages_are_read(tmp_path):
    text = 'id\ttext\ttitle\n1\t"Aaron ( or ; ""Ahärôn"") is a prophet"\tAaron\n2\t"[1] A year"\t1990\n'
    found = passages(saved(tmp_path, gzip.compress(text.encode())))
    assert list(map(str, found)) == ['Aaron: Aaron ( or ; "Ahärôn") is a prophet', "1990: [1] A year"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,question\n7,a\n\n7,b\n", "line 4: id '7' is also at .*line 2"),
        ("id,question\n7,a\n,b\n", "line 3: 'id' is missing"),
        ("question,answer\nWho, then?,me\n", "line 2: 3 cell.* goes in double quotes"),
        ("question,answer\na,b\nTotal: 1\n", "line 3: 1 cell"),
        ('question,answer\n"a,b\nc,d\n', "line 2: a quote is left open"),
        ("question,Answer,answer\n", "line 1: two columns are called 'answer'"),
        ("question,a,ground truth\nx,y,z\n", "line 2: both 'a' and 'ground_truth' could be the answer"),
        ("Frage;Antwort\nx;y\n", "line 1: not JSON, and not a table"),
        ('{"question": "a", "answer": "b", "answer": "c"}', "line 1: the key 'answer' stands twice"),
        ('[{"question": "a"}\n{"question": "b"}]', "line 2, column 1: not JSON"),
        ('[{"question": "a"},', "not JSON"),
        ('{"_id": "1", "title": "T", "text": "x"}', "line 1: .*looks like a corpus"),
        ("question\né\n".encode() + "è\n".encode("cp1252"), "line 3: not UTF-8 text; .*encoding="),
        ("question\n東京はどこですか\n".encode("shift_jis"), "line 2: not UTF-8 text; .*encoding="),
        (b"PK\x03\x04rest", "Excel workbook"),
        ('{"question": "a", "x": ' + "[" * 64 + "]" * 64 + "}", "line 1: nested too deeply"),
    ],
    ids=range(16),
)
def test_what_is_ambiguous_is_named_with_its_line(content, message, tmp_path):
    with pytest.raises(DataError, match=f"file.*{message}"):
        read_questions(saved(tmp_path, content))


def test_a_repeated_id_in_a_corpus_is_named_with_both_lines(tmp_path):
    rows = [("id", "title", "text"), *((number % 37, "T", "x") for number in range(1, 39))]
    with pytest.raises(DataError, match=r"line 39: id '1' is also at .*line 2$"):
        passages(saved(tmp_path, table(rows)))


@pytest.mark.parametrize(("reader", "start"), [(json_rows, '[{"question": "'), (table_rows, "question\n")])
def test_an_endless_record_is_refused_soon_after_the_limit(reader, start):
    def endless():
        yield start
        for _ in range(64):
            yield "x" * (1 << 20)
        raise AssertionError("read far past the limit")

    with pytest.raises(DataError, match=f"line .: a record is longer than the limit of {limits.RECORD_CHARACTERS:,}"):
        list(reader("file", endless()))


def test_a_file_packed_over_and_over_is_refused(tmp_path):
    content = CLEAN.encode()
    for _ in range(6):
        content = gzip.compress(content)
    with pytest.raises(DataError, match="packed more than"):
        read_questions(saved(tmp_path, content))


VALUES = st.recursive(st.none() | st.booleans() | st.integers() | st.text(), lambda inner: st.lists(inner, max_size=3))


@given(
    st.lists(st.dictionaries(st.text(max_size=3), VALUES, max_size=3)), st.integers(1, 9), st.sampled_from([None, 1])
)
def test_json_reads_the_same_wherever_it_is_cut(rows, size, indent):
    text = json.dumps(rows, indent=indent)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("imrag.formats.json_rows._READ_AHEAD", size)
        cut = (text[start : start + size] for start in range(0, len(text), size))
        assert [row for _, row in json_rows("file", cut)] == rows


CELLS = st.text('ab ,;\t"\n|é').map(lambda text: f"x{text}y")


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1), st.sampled_from(",;\t|"))
def test_any_cell_survives_a_table(pairs, delimiter):
    lines = io.StringIO(table([("question", "answer"), *pairs], delimiter=delimiter), newline="")
    assert [(row["question"], row["answer"]) for _, row in table_rows("file", lines)] == pairs


def test_a_beir_folder_gives_questions_gold_passages_and_a_corpus(tmp_path, succeeds):
    (tmp_path / "set/qrels").mkdir(parents=True)
    texts = {"Rhine": "A river.", "Bern": "A city."}
    write(tmp_path / "set/corpus.jsonl", [{"_id": t[0], "title": t, "text": text} for t, text in texts.items()])
    write(tmp_path / "set/queries.jsonl", [{"_id": f"q{n}", "text": "Which river?"} for n in range(3)])
    (tmp_path / "set/qrels/test.tsv").write_text("query-id\tcorpus-id\tscore\nq0\tR\t1\nq0\tB\t0\nq1\tgone\t1\n")
    (tmp_path / "set/qrels/dev.tsv").write_text("query-id\tcorpus-id\tscore\nq2\tB\t1\n")
    assert [e.labels.titles for e in read_questions(tmp_path / "set/qrels/dev.tsv")] == [("Bern",)]
    assert len(read_questions(tmp_path / "set/queries.jsonl")) == 3
    succeeds("index", "set", "out=index")
    succeeds(
        "eval", "agent=rag", "answerer=none", "data.train=null", "data.eval=set", "index=index", "reward=none", "out=a"
    )
    metrics = load(tmp_path / "a/metrics.json")
    assert (metrics["n"], metrics["passage_all"], metrics["gold_coverage"]) == (2, 0.5, 0.5)
    assert (metrics["setting"]["corpus_size"], metrics["sp_f1"]) == (2, None)


@needs_shared
def test_every_real_layout_is_read():
    for path in (path for path in (SHARED / "layouts").rglob("*") if path.is_file()):
        if "corpus" in path.name:
            assert all(passage.title and passage.text for passage in passages(path))
        else:
            assert all(bool(e.labels and e.labels.answer) != ("unlabelled" in path.name) for e in read_questions(path))
