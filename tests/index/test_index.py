import bz2
import gzip
import io
import json
import re
import shutil
import tarfile

import pyarrow
import pyarrow.parquet
import pytest

from benchmarks.__main__ import main as benchmark
from helpers import SHARED, lines, load, needs_shared, official, write
from imrag.data.encyclopedia import generate
from imrag.errors import DataError
from imrag.index.corpus import fullwiki, index_of
from imrag.index.folder import Index
from processes import SHARD_SIZE, kill_before_writing

DATA = generate(train_size=5, eval_size=60)
PASSAGES = list(dict.fromkeys(p for example in DATA.eval for p in example.paragraphs))
DUMP = [{"id": str(n), "title": p.title, "text": list(p.sentences)} for n, p in enumerate(PASSAGES)]
BEIR = [{"_id": str(n), "title": p.title, "text": p.text} for n, p in enumerate(PASSAGES)]


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def official_dump():
    """As HotpotQA ships it: a compressed tar of folders of compressed JSON Lines."""
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:bz2") as archive:
        for name, rows in [("wiki/AA/wiki_00.bz2", DUMP[:7]), ("wiki/AB/wiki_00.bz2", DUMP[7:])]:
            member, packed = tarfile.TarInfo(name), bz2.compress(jsonl(rows))
            member.size = len(packed)
            archive.addfile(member, io.BytesIO(packed))
    return content.getvalue()


def parquet(rows):
    content = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), content)
    return content.getvalue()


@pytest.fixture
def source(tmp_path):
    (tmp_path / "wiki, é=1.jsonl").write_bytes(jsonl(DUMP))
    return tmp_path / "wiki, é=1.jsonl"


@pytest.fixture
def evaluate(tmp_path):
    questions = write(tmp_path / "dev.json", [official(example) for example in DATA.eval[:8]])
    return ["eval", "agent=rag", "answerer=none", "reward=none", "data.train=null", f"data.eval={questions}"]


FORMS = {
    "lines": lambda: jsonl(DUMP),
    "windows": lambda: b"\xef\xbb\xbf" + jsonl(DUMP).replace(b"\n", b"\r\n\r\n"),
    "utf-16": lambda: jsonl(DUMP).decode().encode("utf-16"),
    "array": lambda: json.dumps(DUMP, indent=1).encode(),
    "gzip": lambda: gzip.compress(jsonl(DUMP)),
    "dump": official_dump,
    "parquet": lambda: parquet(DUMP),
    "gzip of parquet": lambda: gzip.compress(parquet(DUMP)),
    "questions": lambda: jsonl([official(example) for example in DATA.eval] * 2),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_corpus_gives_the_same_passages(form, source, tmp_path):
    (tmp_path / "corpus").write_bytes(FORMS[form]())
    index = index_of(tmp_path / "corpus", tmp_path, tmp_path / "index", shard_size=13)
    assert list(index.passages) == index.passages[:] == PASSAGES
    assert index.passages[-1] == PASSAGES[-1]
    assert index.has_sentences
    assert index.hash == index_of(source, tmp_path).hash


def test_an_unpacked_dump_and_flashrags_layout_are_read(tmp_path):
    with tarfile.open(fileobj=io.BytesIO(official_dump())) as archive:
        for member in archive:
            (tmp_path / member.name).parent.mkdir(parents=True)
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    (tmp_path / "wiki/.DS_Store").write_bytes(b"\0\1")
    assert list(index_of(tmp_path / "wiki", tmp_path).passages) == PASSAGES
    rows = [{"id": "0", "contents": '"A "B""\nSome\ntext.'}, {"id": "1", "contents": "No title."}]
    index = index_of(write(tmp_path / "flash.json", rows), tmp_path)
    assert [(p.title, p.text) for p in index.passages] == [('A "B"', "Some text."), ("", "No title.")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "holds no passages"),
        (jsonl(DUMP[:2]) + b'{"title": "cut', "line 3, column 11: not JSON"),
        (jsonl([DUMP[0], {"title": "x"}]), "line 2: expected an object with 'title' and 'text'"),
        (jsonl([{"title": "x", "text": [["nested"]]}]), "line 1: 'text' must be text"),
        (jsonl(DUMP[:1]) + '{"text": "Москва"}'.encode("cp1251"), "line 2: not UTF-8"),
        (gzip.compress(jsonl(DUMP), mtime=0)[:-40], "damaged or cut short"),
    ],
    ids=range(6),
)
def test_a_bad_corpus_is_named_with_its_line_and_can_be_mended(content, cause, fails, succeeds, tmp_path):
    (tmp_path / "bad").write_bytes(content)
    assert re.search(f"bad.*{cause}", fails("index", "bad", "out=index"))
    (tmp_path / "bad").write_bytes(jsonl(DUMP))
    succeeds("index", "bad", "out=index")
    assert list(Index(tmp_path / "index").passages) == PASSAGES


def test_runs_find_an_index_by_its_content(source, succeeds, evaluate, tmp_path):
    succeeds("index", source)
    built = {path: path.stat().st_mtime_ns for path in (tmp_path / "cache/indexes").rglob("data/*")}
    shutil.move(source, tmp_path / "renamed")
    succeeds(*evaluate, "corpus=fullwiki", "corpus.path=renamed", "out=a")
    assert {path: path.stat().st_mtime_ns for path in (tmp_path / "cache/indexes").rglob("data/*")} == built != {}
    metrics = load(tmp_path / "a/metrics.json")
    assert (metrics["setting"]["corpus_size"], metrics["gold_coverage"]) == (len(PASSAGES), 1)
    assert metrics["sp_f1"] > 0


def test_a_corpus_in_the_hubs_layout_has_no_supporting_facts(succeeds, evaluate, tmp_path):
    (tmp_path / "hub").mkdir()
    (tmp_path / "hub/corpus.parquet").write_bytes(parquet(BEIR))
    card = "---\nconfigs:\n- config_name: corpus\n  data_files:\n  - split: corpus\n    path: corpus.parquet\n---\n"
    (tmp_path / "hub/README.md").write_text(card)
    succeeds(*evaluate, "corpus=fullwiki", f"corpus.hub={tmp_path / 'hub'}", "out=a")
    metrics = load(tmp_path / "a/metrics.json")
    assert metrics["passage_all"] > 0
    assert metrics["sp_f1"] is metrics["joint_f1"] is None
    assert load(tmp_path / "a/predictions.json")["sp"] == {}


def test_a_moved_index_serves_every_retriever_that_it_has_a_part_for(source, succeeds, fails, evaluate, tiny, tmp_path):
    dense = ["retriever=dense", f"retriever.model={tiny['encoder']}"]
    succeeds("index", source, "out=built")
    shutil.move(tmp_path / "built", tmp_path / "index")
    assert "has no dense part" in fails(*evaluate, "index=index", *dense)
    succeeds("index", "index", *dense)
    hybrid = ["retriever=hybrid", f"retriever.dense.model={tiny['encoder']}"]
    for name, retriever in [("bm25", []), ("rank", ["retriever=rank_bm25"]), ("dense", dense), ("hybrid", hybrid)]:
        succeeds(*evaluate, "index=index", *retriever, f"out={name}")
        assert all(len(record["evidence"]) == 3 for record in lines(tmp_path / name / "monologues.jsonl"))
    assert "retriever.dense" in load(tmp_path / "hybrid/metrics.json")["setting"]["models"]
    assert "query_prefix is '' there and 'q' here" in fails(
        *evaluate, "index=index", *dense, "retriever.query_prefix=q"
    )
    other = fails(*evaluate, "index=index", "retriever=dense", f"retriever.model={tiny['llama']}")
    assert re.search(r"encoder is 'encoder@\w+' there and 'llama@\w+' here", other)
    assert "k1 is 1.2 there and 2.0 here" in fails(*evaluate, "index=index", "retriever.k1=2")
    assert "retriever.dense.effort=0" in fails(*evaluate, *hybrid, "retriever.dense.effort=0")


def test_an_index_of_other_content_is_refused(source, succeeds, fails, evaluate, tmp_path):
    succeeds("index", source, "out=index")
    other = write(tmp_path / "other.json", DUMP[:5])
    assert "built from other content" in fails("index", other, "out=index")
    assert "built from other content" in fails(*evaluate, "index=index", "corpus=fullwiki", f"corpus.path={other}")
    assert "index=null" in fails(*evaluate, "index=index", "corpus=distractor")
    assert "is not an index" in fails(*evaluate, "index=nowhere")
    assert "neither an index nor an empty folder" in fails("index", source, "out=.")
    assert "name what to index" in fails("index", "out=x")
    assert "one PATH" in fails("index", source, other)
    succeeds("index", "out=small", other)
    (part,), (foreign,) = (list((tmp_path / name).glob("bm25-*")) for name in ("index", "small"))
    shutil.rmtree(part)
    shutil.move(foreign, part)
    assert re.search(r"corpus is '\w+' there and '\w+' here", fails(*evaluate, "index=index"))


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("data/00000.jsonl", lambda content: content[:-9], r"00000.jsonl has \d+ bytes, not \d+"),
        ("bm25-*/data/data.npy", lambda content: content[:-1] + b"\1", "data.npy fails its checksum"),
        ("data/titles.npy", None, "titles.npy is missing"),
        ("manifest.json", lambda content: content[:50], "manifest.json cannot be read"),
        ("manifest.json", lambda content: content.replace(b'"shards": 1', b'"shards": 2'), "has been changed"),
        ("manifest.json", lambda content: content.replace(b'"format": 1', b'"format": 9'), "index format 9"),
    ],
)
def test_a_damaged_index_is_refused_with_the_cause(name, damage, cause, source, succeeds, fails, evaluate, tmp_path):
    succeeds("index", source, "out=index")
    (path,) = (tmp_path / "index").glob(name)
    path.unlink() if damage is None else path.write_bytes(damage(path.read_bytes()))
    assert re.search(cause, fails(*evaluate, "index=index"))


def test_a_build_killed_in_each_phase_resumes_to_the_same_index(
    source, succeeds, fails, evaluate, tiny, tmp_path, monkeypatch
):
    for module in ("term_ids", "vectors"):
        monkeypatch.setattr(f"imrag.retrieval.{module}.SHARD_SIZE", SHARD_SIZE)
    dense = [f"retriever.dense.model={tiny['encoder']}", "retriever.dense.structure=hnsw"]
    command = ["index", str(source), "retriever=hybrid", *dense, "shard_size=50"]
    succeeds(*command, "out=whole")
    finished = {}
    for fatal, kept in [
        ("data/00002.npy", "data/00001.jsonl"),
        ("work/100.ids.npy", "bm25-*/work/50.ids.npy"),
        ("data/0000000100.npy", "vectors-*/data/0000000050.npy"),
    ]:
        kill_before_writing(fatal, *command, "out=killed")
        (path,) = (tmp_path / "killed").glob(kept)
        finished[path] = path.stat().st_mtime_ns
        assert "unfinished" in fails(*evaluate, "index=killed", "retriever=hybrid", *dense)
    succeeds(*command, "out=killed")
    assert all(path.stat().st_mtime_ns == time for path, time in finished.items() if "work" not in path.parts[-2:])
    whole, resumed = (
        {p.relative_to(tmp_path / name): p.read_bytes() for p in (tmp_path / name).rglob("*") if p.is_file()}
        for name in ("whole", "killed")
    )
    assert resumed == whole


def test_a_missing_dump_is_named(tmp_path):
    with pytest.raises(DataError, match="nowhere: No such file"):
        fullwiki(cache=tmp_path, path="nowhere")


def test_the_benchmark_labels_what_it_generated(source, tmp_path, capsys):
    questions = write(tmp_path / "dev.json", [official(example) for example in DATA.eval[:5]])
    benchmark(["bm25", str(source), "--questions", str(questions), "--sizes", "100", "1000"])
    small, large = map(json.loads, capsys.readouterr().out.splitlines())
    assert (small["generated"], large["generated"]) == (0, 1000 - len(PASSAGES))
    assert large["terms"] > small["terms"]
    assert small.keys() - large.keys() == {"rank_bm25", "times_rank_bm25"}


@needs_shared
@pytest.mark.parametrize("name", ["beir/corpus.jsonl", "flashrag_corpus.jsonl", "hub_distractor.parquet"])
def test_real_layouts_are_read(name, tmp_path):
    index = index_of(SHARED / "layouts" / name, tmp_path)
    assert all(p.title and p.text and not p.title.startswith('"') for p in index.passages)
    assert index.has_sentences == name.startswith("hub")
