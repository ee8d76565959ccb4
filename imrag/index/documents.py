"""The index of a folder of documents. Each update builds a whole new edition, and then points to it."""

import os
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from imrag.data import passage_files
from imrag.data.documents import Parsed, kind_of, parse
from imrag.data.records import as_text
from imrag.errors import DataError, SearchIndexError, first_line
from imrag.index import manifest, parsed_files, pictures
from imrag.index.folder import Index, holds_anything
from imrag.index.manifest import is_index
from imrag.runtime import progress
from imrag.runtime.extras import require
from imrag.runtime.files import checksum, digest, is_clutter, is_disk_full
from imrag.types import Passage

_PARSER = 2
"""Raise it when a file would give other passages, so that an update reads every file again."""
_LENGTH = 600
_ENCODER = "google/siglip-base-patch16-224"

Equip = Callable[[Index, list[dict[str, Any]]], list[dict[str, Any]]]
"""Builds an edition's parts, given the Retrievers that the last one served. Returns those that this one serves."""


@dataclass(frozen=True)
class Update:
    index: Index
    changes: Counter[str]
    """Counts the files that were added, changed, unchanged, removed and skipped."""


def update(
    path: Path, folder: Path, equip: Equip, passage_length: int | None = None, with_pictures: bool | str | None = None
) -> Update:
    """Until the last step, readers of `folder` see the index as it was. `with_pictures` may name their encoder."""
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
        encoder = _picture_encoder(with_pictures, before.get("pictures", {}).get("encoder"))
        files, skipped = _parse_all(path, folder, length, with_pictures=encoder is not None)
        if not files:
            raise DataError(f"{path}: holds no readable document" + "; the index is unchanged" * bool(before["files"]))
        edition = digest(files)
        shown = pictures.passages({n: _entries(folder, key) for n, key in files.items()}, length) if encoder else {}
        index = Index.build(
            folder / manifest.EDITIONS / edition,
            lambda: _records(files, folder / "parsed", shown.values()),
            source=str(path),
            fingerprint=edition,
        )
        if before["files"]:
            index.earlier = folder / manifest.EDITIONS / before["edition"]
        after = {"edition": edition, "files": files, "passage_length": length, "parser": _PARSER}
        if encoder:
            index.hold_pictures(folder, encoder, list(shown))
            after["pictures"] = {"encoder": encoder, "stored": list(shown)}
        manifest.write_catalogue(folder, after | {"retrievers": equip(index, before["retrievers"])})
        _keep_only(folder / manifest.EDITIONS, {edition})
        _keep_only(folder / "parsed", {f"{key}.json" for key in files.values()})
        if (folder / manifest.PICTURES).is_dir():
            _keep_only(folder / manifest.PICTURES, set(shown))
    old = before["files"]
    # Keys are compared as the last update would have made them, since a new parser changes no file.
    keys = files
    if old and parser != _PARSER:
        keys = {n: _key(file, length, parser, "pictures" in before) for n, file in walk(path) if n in files}
    changes = Counter("added" if n not in old else "unchanged" if old[n] == keys.get(n) else "changed" for n in files)
    changes.update(removed=len(old.keys() - files.keys()), skipped=skipped)
    return Update(index, changes)


def _picture_encoder(wanted: bool | str | None, earlier: str | None) -> str | None:
    encoder = earlier if wanted is None else (earlier or _ENCODER) if wanted is True else wanted or None
    if encoder:
        require("PIL.Image", extra="pictures")
    return encoder


def _key(file: Path, length: int, parser: int, with_pictures: bool) -> str:
    """Returns the key that a parser stores a file under."""
    mark = ["pictures"] if with_pictures and pictures.may_hold_pictures(file) else []
    return digest([parser, checksum(file), kind_of(file) or bool(file.suffix), length, *mark])


def add_parts(folder: Path, equip: Equip) -> Index:
    """Builds the parts for another Retriever, which later updates then serve too."""
    with FileLock(folder / manifest.LOCK):
        index = Index(folder, writable=True)
        catalogue = manifest.catalogue(folder) or {}
        manifest.write_catalogue(folder, catalogue | {"retrievers": equip(index, catalogue["retrievers"])})
    return index


def _parse_all(path: Path, folder: Path, length: int, *, with_pictures: bool) -> tuple[dict[str, str], int]:
    """Parses what the index lacks. Returns each readable file's key there, and how many files were skipped."""
    found, keys = list(walk(path)), {}
    store, copies = folder / "parsed", folder / manifest.PICTURES
    with progress.bar("Files", len(found)) as show:
        for done, (name, file) in enumerate(found, 1):
            try:
                if not file.is_file():
                    raise DataError(f"{file}: not a regular file")
                if with_pictures:
                    pictures.check_inside(file, path)
                key = _key(file, length, _PARSER, with_pictures)
                is_known = parsed_files.is_sound(store, key)
                is_known = is_known and (not with_pictures or pictures.are_sound(_entries(folder, key), copies))
                content = None if is_known else _read(file, length, copies if with_pictures else None)
            except DataError as error:
                progress.warn(f"skipped {error}")
            except OSError as error:
                if is_disk_full(error):
                    raise
                progress.warn(f"skipped {file}: {error.strerror or first_line(error)}")
            else:
                if content is not None:
                    parsed_files.write(store, key, content)
                keys[name] = key
            show(done, "")
    return keys, len(found) - len(keys)


def _read(file: Path, length: int, copies: Path | None) -> list[Any]:
    """Returns a file's title and chunks, then its pictures. With a picture, it needs no text."""
    entries = list(pictures.extract(file, copies)) if copies and pictures.may_hold_pictures(file) else []
    parsed = Parsed(None, [])
    try:
        if not (entries and pictures.is_picture(file)):
            parsed = parse(file, length)
    except DataError as error:
        if not entries:
            raise
        progress.warn(f"{error}; only its pictures are indexed")
    return [parsed.title, parsed.chunks, *entries]


def _entries(folder: Path, key: str) -> list[pictures.Entry]:
    return [pictures.Entry(*entry) for entry in parsed_files.read(folder / "parsed", key)[2:]]


def _records(files: dict[str, str], store: Path, shown: Iterable[Passage]) -> Iterator[tuple[str, Any]]:
    """A passage that stands in two files is cited from the first."""
    seen: set[str] = set()
    for name, key in files.items():
        for passage in Parsed(*parsed_files.read(store, key)[:2]).passages(name):
            if passage.id not in seen:
                seen.add(passage.id)
                yield name, passage
    yield from ((passage.title, passage) for passage in shown)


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
            others = others or (not pictures.is_picture(file) and passage_files.holds_passages(file))
    return not others and any(kind_of(file) for _, file in walk(path))
