"""Text is decoded by its mark, its declaration or the `encoding` key, and is never guessed at."""

import io
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import lines
from imrag.formats.text import decoding, read_lines
from imrag.index.folder import Index

WORDS = {"cp1251": "Тула", "gbk": "上海", "iso-2022-jp": "大阪", "cp1252": "Liège"}


def texts():
    return [passage.text for passage in Index(Path("index")).passages]


@pytest.mark.parametrize("label", WORDS)
def test_questions_are_refused_without_the_key_and_right_with_it(label, succeeds, fails):
    Path("q.csv").write_bytes(f"question,answer\nWhich port?,{WORDS[label]}\n".encode(label))
    Path("p.json").write_text(json.dumps({"answer": {"1": WORDS[label]}}))
    assert "q.csv, line 2" in (error := fails("score", "p.json", "q.csv")) and "encoding=" in error
    assert json.loads(succeeds("score", "p.json", "q.csv", f"encoding={label}").out)["em"] == 1


def test_a_run_reads_its_questions_and_corpus_by_the_key(succeeds, fails):
    Path("q.csv").write_bytes("question,answer\nГде Тула?,Там\n".encode("cp1251"))
    Path("c.csv").write_bytes("title,text\nТула,Там\n".encode("cp1251"))
    run = ["eval", "agent=rag", "answerer=none", "reward=none", "refiner=none", "data.train=null", "data.eval=q.csv"]
    run += ["corpus=fullwiki", "corpus.path=c.csv"]
    succeeds(*run, "encoding=koi8-r", "out=wrong")
    succeeds(*run, "encoding=windows-1251", "out=right")
    assert lines("right/monologues.jsonl")[0]["evidence"] == ["Тула"]
    assert "encoding=klingon: use a name" in fails(*run, "encoding=klingon")


def test_an_index_keeps_its_encoding_and_a_mark_or_a_declaration_overrules_it(succeeds):
    Path("notes").mkdir()
    Path("notes/a.txt").write_bytes("Café €4".encode("cp1252"))
    Path("notes/b.txt").write_bytes("Łódź".encode("utf-8-sig"))
    Path("notes/c.html").write_bytes("<meta charset=koi8-r>Тула".encode("koi8-r"))
    assert "skipped notes/a.txt, line 1: not UTF-8" in succeeds("index", "notes", "out=index").err
    succeeds("index", "notes", "out=index", "encoding=latin1")
    assert "3 unchanged" in succeeds("index", "notes", "out=index").out
    assert texts() == ["Café €4", "Łódź", "Тула"]
    Path("notes/d.txt").write_bytes("Zoë".encode())
    assert "d.txt: read as windows-1252, but looks like UTF-8" in succeeds("index", "notes", "out=index").err
    succeeds("index", "notes", "out=index", "encoding=utf-8")
    assert texts() == ["Łódź", "Тула", "Zoë"]


@given(st.text("aé東\r\n", min_size=1), st.integers(1, 5), st.sampled_from(["utf-8", "utf-16le"]))
def test_lines_are_the_same_wherever_the_bytes_are_cut(text, size, label):
    with pytest.MonkeyPatch.context() as patch, decoding(label):
        patch.setattr("imrag.formats.text._CHUNK", size)
        assert list(read_lines("a", io.BytesIO(text.encode(label)))) == io.StringIO(text, newline="").readlines()
