"""`imrag index` on a folder of documents."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import corpus, passage, pdf, search
from imrag.data.chunking import chunks
from imrag.formats.blocks import Block, sentences
from imrag.index import documents
from imrag.index.folder import Index
from imrag.retrieval import vectors
from imrag.retrieval.bm25 import BM25
from processes import kill_before_writing

PAGE = """<!DOCTYPE html><meta charset="windows-1251"><title>Tab | Site</title><style>p {}</style>
<nav><a href="/">Home</a></nav><h1>Caf&eacute; &amp;amp; Bar</h1><p>It opens in <b>Мос</b>ква.<br>Dr. Lee runs it.
<script>let hidden = "<p>no</p>";</script><h2>Menu</h2>
<table><tr><th>Dish<th>Price<tr><td>Soup<td><p>4</p></table><h2>Closed on Sundays</h2>"""
MARKDOWN = (
    "---\ntitle: Plan\n---\nSee the [map](http://x.example) for\n*all* roads.\n\n## Roads\n### North\n- One\n- Two\n"
)


def held(folder):
    return [(str(p.origin), p.heading, *p.sentences) for p in Index(folder).passages]


@pytest.fixture
def notes(tmp_path):
    folder = tmp_path / "my notes, é"
    (folder / "sub").mkdir(parents=True)
    (folder / "page.html").write_bytes(PAGE.encode("cp1251"))
    (folder / "plan.md").write_bytes(MARKDOWN.replace("\n", "\r\n").encode("utf-8-sig"))
    wrapped = "Shopping\nWe buy the bread that the baker on the corner makes for Mrs.\nZoë each day. It is good.\n"
    (folder / "sub/to_do.txt").write_bytes(wrapped.encode("utf-16"))
    pdf(folder / "report.pdf", "Sales rose. The rest of this sentence\n1", "is on the next page. Costs fell.\n2")
    return folder


def test_each_format_keeps_its_sentences_file_and_page(notes, succeeds, tmp_path):
    assert "4 added" in succeeds("index", notes, "out=index").out
    assert held(tmp_path / "index") == [
        ("page.html", "Café &amp; Bar", "It opens in Москва.", "Dr. Lee runs it."),
        ("page.html", "Café &amp; Bar (Menu)", "Dish: Soup; Price: 4"),
        ("page.html", "Café &amp; Bar", "Closed on Sundays"),
        ("plan.md", "Plan", "See the map for all roads."),
        ("plan.md", "Plan (Roads, North)", "One", "Two"),
        ("report.pdf, page 1", "report", "Sales rose.", "The rest of this sentence is on the next page."),
        ("report.pdf, page 2", "report", "Costs fell."),
        (
            "sub/to_do.txt",
            "to do",
            "Shopping",
            "We buy the bread that the baker on the corner makes for Mrs. Zoë each day.",
            "It is good.",
        ),
    ]


def test_an_unreadable_file_is_named_and_skipped(notes, succeeds, tmp_path):
    bad = {"cut.pdf": b"%PDF-1.4 cut", "photo.png": b"\x89PNG\0", "binary.txt": b"abc\1\0", "empty.md": b""}
    for name, content in bad.items():
        (notes / name).write_bytes(content)
    pdf(notes / "scan.pdf", "")
    pdf(notes / "locked.pdf", "Secret.", password="x")
    (notes / "gone.txt").symlink_to("nowhere")
    os.mkfifo(notes / "pipe.txt")
    (notes / "rows.jsonl").write_text(json.dumps({"title": "Row", "text": "From a corpus."}))
    printed = succeeds("index", notes, f"out={notes / 'index'}")
    assert "5 added, 8 skipped" in printed.out
    for name in [*bad, "scan.pdf: the PDF has no text", "locked.pdf: the PDF needs a password", "gone.txt", "pipe.txt"]:
        assert f"skipped {notes / name}" in printed.err
    assert ("rows.jsonl", "Row", "From a corpus.") in held(notes / "index")
    assert "5 unchanged, 8 skipped" in succeeds("index", notes, f"out={notes / 'index'}").out


def test_an_update_parses_and_embeds_only_what_changed(notes, succeeds, tiny, tmp_path, monkeypatch):
    dense = ["retriever=dense", f"retriever.model={tiny['encoder']}"]
    succeeds("index", notes, "out=built")
    succeeds("index", "built", *dense)
    shutil.move(tmp_path / "built", tmp_path / "index")
    (notes / "plan.md").write_text("# Plan\nA new road.")
    (notes / "new.txt").write_text("A new file.")
    (notes / "report.pdf").unlink()
    os.utime(notes / "page.html", (0, 0))
    parsed, embedded, parse, embed = [], [], documents.parse, vectors.Encoder.passages
    monkeypatch.setattr(documents, "parse", lambda file, *rest: parsed.append(file.name) or parse(file, *rest))
    monkeypatch.setattr(vectors.Encoder, "passages", lambda self, ps: embedded.extend(ps) or embed(self, ps))
    assert "1 added, 1 changed, 2 unchanged, 1 removed" in succeeds("index", notes, "out=index").out
    assert (parsed, [p.text for p in embedded]) == (["new.txt", "plan.md"], ["A new file.", "A new road."])
    succeeds("index", notes, "out=fresh", *dense)
    assert held(tmp_path / "index") == held(tmp_path / "fresh")
    updated, fresh = (np.load(*(tmp_path / name).glob("editions/*/vectors-*/data/*")) for name in ("index", "fresh"))
    assert np.allclose(updated, fresh, atol=1e-5)
    assert not any(b"Sales rose" in path.read_bytes() for path in (tmp_path / "index").rglob("*.json*"))


def test_an_index_from_an_earlier_reader_is_read_again_once(succeeds, tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "stored/format_1/index", tmp_path / "index")
    stored = {path.name for path in (tmp_path / "index/parsed").iterdir()}
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/basalt.txt").write_bytes(b"Basalt is a storage server. It stands in the city of Bergen.\n")
    printed = succeeds("index", "notes", "out=index")
    assert "The reader has changed" in printed.err
    assert "1 unchanged" in printed.out
    assert stored.isdisjoint(path.name for path in (tmp_path / "index/parsed").iterdir())
    assert "The reader has changed" not in succeeds("index", "notes", "out=index").err


def test_a_killed_update_leaves_the_old_index(notes, succeeds, fails, tmp_path):
    succeeds("index", notes, "out=index")
    before = held(tmp_path / "index")
    (notes / "plan.md").write_text("A new road.")
    for fatal in ("parsed/*.json", "data/00000.npy", "data/terms.json", "documents.json"):
        kill_before_writing(fatal, "index", notes, "out=index")
        assert held(tmp_path / "index") == before
    assert "1 changed" in succeeds("index", notes, "out=index").out
    after = held(tmp_path / "index")
    assert ("plan.md", "plan", "A new road.") in after
    shutil.rmtree(notes)
    assert "No such file" in fails("index", notes, "out=index")
    notes.mkdir()
    assert "the index is unchanged" in fails("index", notes, "out=index")
    assert held(tmp_path / "index") == after


def test_a_folder_of_other_things_is_never_written_into(notes, fails):
    assert "neither an index of documents nor an empty folder" in fails("index", notes, f"out={notes / 'sub'}")


WORDS = st.sampled_from(["Dr.", "It", "ends.", "or", "Why?", '"', "(", "東京。", "x" * 45])


@given(st.lists(st.lists(WORDS, min_size=1, max_size=60).map(" ".join), max_size=5), st.integers(50, 200))
def test_chunks_fit_and_lose_nothing(texts, length):
    found = [chunk.sentences for chunk in chunks([Block(text=text) for text in texts], length)]
    assert all(0 < len(" ".join(chunk)) <= length for chunk in found)
    assert "".join(part for chunk in found for part in chunk).replace(" ", "") == "".join(texts).replace(" ", "")


def test_a_very_long_paragraph_is_split_at_its_sentences():
    said = [f"Sentence number {number} ends here." for number in range(2000)]
    assert sentences(" ".join(said)) == said


def test_text_without_spaces_can_be_searched():
    tokyo = passage("a", "东京是日本的首都，人口很多。")
    (hits,) = BM25(corpus=corpus(passage("b", "巴黎在法国。"), tokyo)).retrieve([search("日本的首都是哪里？")], 2)
    assert [hit.passage for hit in hits] == [tokyo]
