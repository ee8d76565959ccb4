"""What an index of documents keeps out, and what an update reuses."""

import os
import shutil
from pathlib import Path

import pytest

from helpers import corpus, search
from imrag.agents.rag import RAG
from imrag.assistant.asking import Assistant
from imrag.index import documents, sources
from imrag.index.corpus import from_index
from imrag.index.folder import Index
from imrag.refiners.passthrough import PassThrough
from imrag.retrieval import term_ids
from imrag.retrieval.bm25 import BM25
from imrag.types import Origin

FRAME = "-----BEGIN {0} PRIVATE KEY-----\n{1}\n-----END {0} PRIVATE KEY-----\n"
PRIVATE = {
    "backup_key": FRAME.format("OPENSSH", "hush"),
    "key.txt": FRAME.format("RSA", "hush"),
    "setup.md": "Use this:\n\n```\n" + FRAME.format("EC", "hush" * 16) + "```",
    "aws/credentials": "hush",
    "config": "[profile]\naws_secret_access_key = hush\n",
    "logins": "machine example.org login ines password hush\n",
    "remotes": "https://ines:hush@example.org\n",
    "passwords.txt": "Mail password: hush\n",
    "keys.csv": "Access key ID,Secret access key\nA1," + "hush" * 10,
}
PUBLIC = {
    "NOTES": "The private key is in the safe.\nPassword: ask Ines.\nSee badge.svg?token=A1",
    "Makefile": "TOKEN = $(shell cat token)",
    "guide.md": "A key starts with `-----BEGIN RSA PRIVATE KEY-----`, and a token with hf_.",
    "secrets.md": "Never write one down.",
}


def write(files):
    for name, text in files.items():
        Path("notes", name).parent.mkdir(parents=True, exist_ok=True)
        Path("notes", name).write_text(text)


def stored(folder="index"):
    return b"".join(path.read_bytes() for path in Path(folder).rglob("*") if path.is_file())


def test_private_files_are_skipped_by_name_and_dropped_by_an_update(succeeds, monkeypatch):
    write(PRIVATE | PUBLIC | {".env": "hush", "../outside.txt": "hush"})
    links = {"out.txt": "../outside.txt", "env.txt": ".env", "aws.txt": "aws/credentials"}
    for name, target in (links | {"in.md": "secrets.md"}).items():
        Path("notes", name).symlink_to(target)
    with monkeypatch.context() as earlier:
        earlier.setattr(documents, "_PARSER", 2)
        earlier.setattr(sources, "check", lambda *_: None)
        earlier.setattr("imrag.data.documents.check_blocks", lambda *_: None)
        assert "skipped" not in succeeds("index", "notes", "out=index").out
    assert b"hush" in stored()
    printed = succeeds("index", "notes", "out=index").err
    assert [name for name in PRIVATE | links if f"skipped notes/{name}: " not in printed] == []
    assert sorted(Index(Path("index")).files) == sorted([*PUBLIC, "in.md"])
    assert b"hush" not in stored()


def test_an_index_of_nothing_but_a_private_file_is_emptied(succeeds, fails):
    write({"config": "hush"})
    succeeds("index", "notes", "out=index")
    write({"config": "token=hush"})
    assert "is now empty" in fails("index", "notes", "out=index")
    assert b"hush" not in stored()


def test_no_failure_of_a_reader_stops_the_index(succeeds, monkeypatch):
    write({"a.txt": "Owls hunt.", "b.md": "Larks sing."})
    monkeypatch.setattr("imrag.data.documents.from_markdown", lambda _: None.missing)
    printed = succeeds("index", "notes", "out=index")
    assert "1 added, 1 skipped" in printed.out
    assert "skipped notes/b.md: cannot be read" in printed.err


def test_an_update_opens_and_tokenises_only_what_changed_and_equals_a_fresh_index(succeeds, monkeypatch):
    monkeypatch.setattr(sources, "_SETTLED_NS", 0)
    both = "# Birds\n## Old\nRooks nest.\n## Own\n{} here."
    write(
        {"a.md": both.format("Owls"), "b/a.md": both.format("Larks"), "c.txt": "Eels swim.", "d.txt": 'A, {"file": 1}]'}
    )
    succeeds("index", "notes", "out=index")
    Path("notes/a.md").unlink()
    times = Path("notes/c.txt").stat()
    write({"c.txt": "Cods swim."})
    os.utime("notes/c.txt", ns=(times.st_atime_ns, times.st_mtime_ns))
    opened, tokenised, checksum, terms = [], [], documents.checksum, term_ids.passage_terms
    monkeypatch.setattr(documents, "checksum", lambda file: opened.append(file.name) or checksum(file))
    monkeypatch.setattr(term_ids, "passage_terms", lambda one, *rest: tokenised.append(one.text) or terms(one, *rest))
    succeeds("index", "notes", "out=index")
    assert (opened, tokenised) == (["c.txt"], ["Cods swim."])
    succeeds("index", "notes", "out=fresh")
    updated, fresh = (
        {path.relative_to(name): path.read_bytes() for path in Path(name).glob("editions/**/data/*")}
        for name in ("index", "fresh")
    )
    assert updated == fresh


def test_the_stored_weights_are_those_of_bm25s(succeeds):
    write({"a.txt": "Owls hunt owls at night.", "owls.txt": "They hunt mice and voles in barns.", "c.txt": "The."})
    succeeds("index", "notes", "out=index")
    index = Index(Path("index"))
    ours, theirs = (
        {hit.passage: hit.score for hit in BM25(corpus=one, tokenizer=2).retrieve([search("owls hunt mice")], 3)[0]}
        for one in (from_index("index", index), corpus(*index.passages))
    )
    assert len(ours) == 2
    assert ours == pytest.approx(theirs)


def test_a_passage_in_two_files_is_within_both_and_is_found_once(succeeds):
    write({"old/rules.txt": "Barges moor at the north quay."})
    shutil.copytree("notes/old", "notes/new")
    succeeds("index", "notes", "out=index")
    index = Index(Path("index"))
    retriever = BM25(corpus=from_index("index", index), tokenizer=2)
    assistant = Assistant(RAG(retriever=retriever, refiner=PassThrough(), answerer=None), None, index.files)
    for within, file in [("old", "old/rules.txt"), ("new", "new/rules.txt"), ((), "new/rules.txt")]:
        answer = assistant.ask("Where do barges moor?", within=within)
        assert [kept["file"] for kept in answer.to_dict()["rounds"][0]["kept"]] == [file]
        assert [citation.file for citation in answer.citations] == [file]
    origin = index.passages[0].origin
    assert Origin.from_dict(origin.to_dict()) == origin
