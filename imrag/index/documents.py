"""The index of a folder of documents. Each update builds a whole new edition, and then points to it."""

import os
import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from imrag.data import passage_files
from imrag.data.documents import Parsed, kind_of, parse
from imrag.data.records import as_text
from imrag.errors import DataError, SearchIndexError, first_line
from imrag.index import manifest, parsed_files
from imrag.index.folder import Index, holds_anything
from imrag.index.manifest import is_index
from imrag.runtime import progress
from imrag.runtime.files import checksum, digest, is_clutter

_PARSER = 2
"""Raise it when a file would give other passages, so that an update reads every file again."""
_LENGTH = 600

Equip = Callable[[Index, list[dict[str, Any]]], list[dict[str, Any]]]
"""Builds an edition's parts, given the Retrievers that the last one served. Returns those that this one serves."""


@dataclass(frozen=True)
class Update:
    index: Index
    changes: Counter[str]
    """Counts the files that were added, changed, unchanged, removed and skipped."""


def update(path: Path, folder: Path, equip: Equip, passage_length: int | None = None) -> Update:
    """Until the last step, readers of `folder` see the index as it was."""
    if not manifest.is_catalogue(folder) and (folder.is_file() or holds_anything(folder)):
        raise SearchIndexError(f"{folder} is neither an index of documents nor an empty folder; choose another out")
    (folder / manifest.EDITIONS).mkdir(parents=True, exist_ok=True)
    with FileLock(folder / manifest.LOCK):
        before = manifest.catalogue(folder) or {"files": {}, "retrievers": [], "passage_length": _LENGTH}
        length = passage_length or before["passage_length"]
        # The first release did not record its parser.
        parser = before.get("parser", 1)
        if before["files"] and parser != _PARSER:
            progress.note(f"The reader has changed since {folder} was built, so every file is read again.")
        files, skipped = _parse_all(path, folder / "parsed", length)
        if not files:
            raise DataError(f"{path}: holds no readable document" + "; the index is unchanged" * bool(before["files"]))
        edition = digest(files)
        index = Index.build(
            folder / manifest.EDITIONS / edition,
            lambda: _records(files, folder / "parsed"),
            source=str(path),
            fingerprint=edition,
        )
        if before["files"]:
            index.earlier = folder / manifest.EDITIONS / before["edition"]
        after = {"edition": edition, "files": files, "passage_length": length, "parser": _PARSER}
        manifest.write_catalogue(folder, after | {"retrievers": equip(index, before["retrievers"])})
        _keep_only(folder / manifest.EDITIONS, {edition})
        _keep_only(folder / "parsed", {f"{key}.json" for key in files.values()})
    old = before["files"]
    # Keys are compared as the last update would have made them, since a new parser changes no file.
    keys = files if parser == _PARSER or not old else {n: _key(f, length, parser) for n, f in walk(path) if n in files}
    changes = Counter("added" if n not in old else "unchanged" if old[n] == keys.get(n) else "changed" for n in files)
    changes.update(removed=len(old.keys() - files.keys()), skipped=skipped)
    return Update(index, changes)


def _key(file: Path, length: int, parser: int) -> str:
    """Returns the key that an earlier parser stored a file under."""
    return digest([parser, checksum(file), kind_of(file) or bool(file.suffix), length])


def add_parts(folder: Path, equip: Equip) -> Index:
    """Builds the parts for another Retriever, which later updates then serve too."""
    with FileLock(folder / manifest.LOCK):
        index = Index(folder, writable=True)
        catalogue = manifest.catalogue(folder) or {}
        manifest.write_catalogue(folder, catalogue | {"retrievers": equip(index, catalogue["retrievers"])})
    return index


def _parse_all(path: Path, store: Path, length: int) -> tuple[dict[str, str], int]:
    """Parses what `store` lacks. Returns each readable file's key there, and how many files were skipped."""
    found, keys = list(walk(path)), {}
    with progress.bar("Files", len(found)) as show:
        for done, (name, file) in enumerate(found, 1):
            try:
                if not file.is_file():
                    raise DataError(f"{file}: not a regular file")
                key = digest([_PARSER, checksum(file), kind_of(file) or bool(file.suffix), length])
                parsed = None if parsed_files.is_sound(store, key) else parse(file, length)
            except DataError as error:
                progress.warn(f"skipped {error}")
            except OSError as error:
                progress.warn(f"skipped {file}: {error.strerror or first_line(error)}")
            else:
                if parsed is not None:
                    parsed_files.write(store, key, [parsed.title, parsed.chunks])
                keys[name] = key
            show(done, "")
    return keys, len(found) - len(keys)


def _records(files: dict[str, str], store: Path) -> Iterator[tuple[str, Any]]:
    """A passage that stands in two files is cited from the first."""
    seen: set[str] = set()
    for name, key in files.items():
        for passage in Parsed(*parsed_files.read(store, key)).passages(name):
            if passage.id not in seen:
                seen.add(passage.id)
                yield name, passage


def _keep_only(folder: Path, names: set[str]) -> None:
    for path in [path for path in folder.iterdir() if path.name not in names]:
        # Windows keeps a file that a server has open; the next update removes it.
        with suppress(OSError):
            if path.is_dir():
                (path / manifest.MANIFEST).unlink(missing_ok=True)
                shutil.rmtree(path)
            else:
                path.unlink()


def walk(path: Path) -> Iterator[tuple[str, Path]]:
    """Yields each file with its name in the folder. Hidden ones, and indexes kept there, are left out."""
    if not path.is_dir():
        yield as_text(path.name, "name"), path
        return
    for folder, folders, names in os.walk(path, onerror=lambda e: progress.warn(f"skipped {e.filename}: {e.strerror}")):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and not is_index(Path(folder, name)))
        for link in (Path(folder, name) for name in folders if Path(folder, name).is_symlink()):
            progress.warn(f"skipped {link}: links to folders are not followed")
        for file in (Path(folder, name) for name in sorted(names) if not is_clutter(name)):
            yield as_text(file.relative_to(path).as_posix(), "name"), file


def holds_documents(path: Path) -> bool:
    """A README beside a corpus does not make the folder one of documents."""
    if not path.exists() or (path.is_dir() and passage_files.beir_file(path, "corpus")):
        return False
    others = False
    for _, file in walk(path):
        if not passage_files.is_readme_or_license(file):
            if kind_of(file):
                return True
            others = others or passage_files.holds_passages(file)
    return not others and any(kind_of(file) for _, file in walk(path))
