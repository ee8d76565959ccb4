"""An index is neither taken by another source nor spoilt by a damaged or stray file."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from helpers import ROOT, flip, write
from imrag.errors import SearchIndexError
from imrag.index import writer
from imrag.index.corpus import index_of
from imrag.index.folder import Index
from imrag.types import Passage


def folder_of(name, **files):
    Path(name).mkdir()
    for stem, text in files.items():
        Path(name, f"{stem}.txt").write_text(text)
    return Path(name)


def corpus_of(name, text):
    return write(Path(f"{name}.json"), [{"title": name, "text": text}])


def held(folder):
    return [passage.text for passage in Index(Path(folder)).passages]


@pytest.mark.parametrize("make", [corpus_of, lambda name, text: folder_of(name, note=text)])
def test_a_folder_that_is_being_built_is_refused_to_another_source(make, fails):
    first, second = make("owls", "Owls hunt."), make("eels", "Eels swim.")
    with writer.claim(Path("index"), first):
        assert f"in use by another `imrag index`, of {first.resolve()}" in fails("index", second, "out=index")


def test_a_build_that_waited_for_another_source_is_refused(tmp_path):
    other = corpus_of("eels", "Eels swim.")
    with ThreadPoolExecutor(1) as pool:
        started = []

        def records():
            started.append(pool.submit(index_of, other, tmp_path, tmp_path / "index"))
            with pytest.raises(TimeoutError):
                started[0].result(timeout=0.2)
            return [("owls", Passage(title="Owls", sentences=("Owls hunt.",)))]

        Index.build(tmp_path / "index", records, source="owls", fingerprint="owls")
        with pytest.raises(SearchIndexError, match="built from other content"):
            started[0].result()


def test_other_documents_replace_an_index_only_when_told_to(succeeds, fails):
    folder_of("old", a="Owls hunt.", b="Larks sing.")
    succeeds("index", "old", "out=index")
    for other in (folder_of("new", a="Eels swim."), "old/a.txt", corpus_of("bees", "Bees hum.")):
        assert "add replace=true" in fails("index", other, "out=index")
    assert held("index") == ["Owls hunt.", "Larks sing."]
    succeeds("index", "new", "out=index", "replace=true")
    assert held("index") == ["Eels swim."]
    assert "add replace=true" in fails("index", "old", "out=index")


def test_a_moved_or_copied_source_is_the_same_source(succeeds, fails):
    Path("one").mkdir()
    succeeds("index", folder_of("one/notes", a="Owls hunt.", README="Notes."), "out=one/index")
    shutil.copytree("one", "two")
    assert "2 unchanged" in succeeds("index", "two/notes", "out=two/index").out
    shutil.move("one/notes", "moved")
    assert "such as a.txt" in fails("index", folder_of("other", b="Eels swim.", README="Notes."), "out=one/index")
    assert "2 unchanged" in succeeds("index", "moved", "out=one/index").out


def test_an_index_of_the_first_release_is_kept_from_other_documents(fails):
    shutil.copytree(ROOT / "tests/stored/format_1/index", "index")
    assert "add replace=true" in fails("index", folder_of("other", a="Eels swim."), "out=index")


def test_a_changed_letter_in_a_parsed_file_does_not_reach_the_index(succeeds):
    notes = folder_of("notes", a="Owls hunt.")
    succeeds("index", notes, "out=index")
    (parsed,) = Path("index/parsed").iterdir()
    parsed.write_text(parsed.read_text().replace("hunt", "hint"))
    (notes / "a.txt").rename(notes / "a2.txt")
    (notes / "b.txt").write_text("Larks sing.")
    assert f"{parsed} is damaged" in succeeds("index", notes, "out=index").err
    assert held("index") == ["Owls hunt.", "Larks sing."]


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("data/00000.jsonl", flip),
        ("bm25-*/data/data.npy", flip),
        ("manifest.json", flip),
        ("manifest.json", Path.unlink),
    ],
)
def test_a_damaged_index_in_the_cache_is_built_again(name, damage, succeeds):
    source = corpus_of("owls", "Owls hunt.")
    succeeds("index", source)
    (path,) = Path("cache/indexes").glob(f"*/{name}")
    sound = path.read_bytes()
    damage(path)
    assert (f"{path}" in succeeds("index", source).err) == (damage is flip)
    assert path.read_bytes() == sound


@pytest.mark.parametrize("documents", [True, False])
def test_what_a_file_manager_leaves_is_ignored(documents, succeeds):
    source = folder_of("source", **({"a": "Owls hunt."} if documents else {}))
    if not documents:
        corpus_of("source/owls", "Owls hunt.")
    Path("index").mkdir()
    for _ in range(2):
        for folder in (source, Path("index"), *filter(Path.is_dir, Path("index").rglob("*"))):
            for name in ("Thumbs.db", "desktop.ini", ".DS_Store"):
                (folder / name).write_bytes(b"\xd0\xcf\0\1")
        assert "warning" not in succeeds("index", source, "out=index").err
    assert held("index") == ["Owls hunt."]
