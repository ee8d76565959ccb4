"""The index of a folder of documents. Each update builds a whole new edition, and then points to it."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from filelock import FileLock

from imrag.data.documents import Parsed, kind_of, parse
from imrag.errors import DamagedError, DataError, ImragError, SearchIndexError, first_line
from imrag.formats.limits import bounded
from imrag.formats.secrets import PrivateError
from imrag.formats.text import UTF8, given_encoding
from imrag.index import editions, manifest, parsed_files, pictures, sources
from imrag.index.folder import Index, holds_anything
from imrag.index.passages import Line
from imrag.runtime import progress
from imrag.runtime.extras import require
from imrag.runtime.files import checksum, digest, is_disk_full, read_json, write_json
from imrag.types import Passage

_PARSER = 3
"""Raise it when a file would give other passages, so that an update reads every file again."""
_LENGTH = 600
_ENCODER = "google/siglip-base-patch16-224"
_PARSED, _STAMPS = "parsed", "stamps.json"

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
        old, length = before["files"], passage_length or before["passage_length"]
        parser = before.get("parser", _PARSER)
        if old and parser != _PARSER:
            progress.note(f"The reader has changed since {folder} was built, so every file is read again.")
        encoder = _picture_encoder(with_pictures, before.get("pictures", {}).get("encoder"))
        scan = _Scan(path, folder, length, encoder is not None, old, editions.lines_by_file(folder) if old else {})
        if not (files := scan.run()):
            raise _nothing_readable(scan)
        edition = digest(files)
        shown = pictures.passages({n: _entries(folder, key) for n, key in files.items()}, length) if encoder else {}
        index = Index.build(
            folder / manifest.EDITIONS / edition,
            lambda: chain(editions.records(files, scan.known, scan.passages), ((p.title, p) for p in shown.values())),
            source=str(path),
            fingerprint=edition,
        )
        index.files = list(files)
        if old:
            index.earlier = folder / manifest.EDITIONS / before["edition"]
        after = {"edition": edition, "files": files, "passage_length": length, "parser": _PARSER}
        after["encoding"] = given_encoding()
        if encoder:
            index.hold_pictures(folder, encoder, list(shown))
            after["pictures"] = {"encoder": encoder, "stored": list(shown)}
        manifest.write_catalogue(folder, after | {"retrievers": equip(index, before["retrievers"])})
        write_json(folder / _STAMPS, scan.stamps)
        _keep_only(folder, {edition, *shown, *(f"{key}.json" for key in files.values())})
    # Keys are compared as the last update would have made them, since a new parser changes no file.
    keys = files
    if old and parser != _PARSER:
        keys = {n: _key(file, length, parser, "pictures" in before) for n, file in sources.walk(path) if n in files}
    changes = Counter("added" if n not in old else "unchanged" if old[n] == keys.get(n) else "changed" for n in files)
    changes.update(removed=len(old.keys() - files.keys()), skipped=len(scan.skipped))
    return Update(index, changes)


def _nothing_readable(scan: "_Scan") -> DataError:
    """An empty folder may be a drive that is not mounted, so the index stays, unless it holds what it must not."""
    outcome = "; the index is unchanged" * bool(scan.old)
    if any(scan.skipped.get(name) for name in scan.old):
        (scan.folder / manifest.CATALOGUE).unlink()
        _keep_only(scan.folder, set())
        outcome = "; the index held private files, and is now empty"
    return DataError(f"{scan.path}: holds no readable document{outcome}")


def _picture_encoder(wanted: bool | str | None, earlier: str | None) -> str | None:
    encoder = earlier if wanted is None else (earlier or _ENCODER) if wanted is True else wanted or None
    if encoder:
        require("PIL.Image", extra="pictures")
    return encoder


def _key(file: Path, length: int, parser: int, with_pictures: bool) -> str:
    """Returns the key that a parser stores a file under."""
    mark = ["pictures"] if with_pictures and pictures.may_hold_pictures(file) else []
    mark += [given_encoding()] if given_encoding() != UTF8 and parser == _PARSER else []
    return digest([parser, checksum(file), kind_of(file) or bool(file.suffix), length, *mark])


def add_parts(folder: Path, equip: Equip) -> Index:
    """Builds the parts for another Retriever, which later updates then serve too."""
    with FileLock(folder / manifest.LOCK):
        index = Index(folder, writable=True)
        catalogue = manifest.catalogue(folder) or {}
        manifest.write_catalogue(folder, catalogue | {"retrievers": equip(index, catalogue["retrievers"])})
    return index


@dataclass
class _Scan:
    """Goes through the files, and parses what the index lacks."""

    path: Path
    folder: Path
    length: int
    with_pictures: bool
    old: dict[str, str]
    """The last edition has these keys for its files, and `known` for their passages."""
    known: dict[str, list[Line]]
    files: dict[str, str] = field(default_factory=dict)
    stamps: dict[str, str] = field(default_factory=dict)
    """Each stands for a file's size and times, its key, and the settings that gave the key."""
    skipped: dict[str, bool] = field(default_factory=dict)
    """Each says whether the file is private."""

    def run(self) -> dict[str, str]:
        found, stamps = list(sources.walk(self.path)), {}
        with suppress(DamagedError, TypeError, ValueError):
            stamps = dict(read_json(self.folder / _STAMPS))
        with progress.bar("Files", len(found)) as show:
            for done, (name, file) in enumerate(found, 1):
                try:
                    self._take(name, file, stamps.get(name))
                except Exception as error:  # Whatever a reader meets in one file, the others are still indexed.
                    if is_disk_full(error) or (isinstance(error, ImragError) and not isinstance(error, DataError)):
                        raise
                    self.skipped[name] = isinstance(error, PrivateError)
                    cause = getattr(error, "strerror", None) or f"cannot be read: {first_line(error)}"
                    progress.warn(f"skipped {error}" if isinstance(error, DataError) else f"skipped {file}: {cause}")
                show(done, "")
        return self.files

    def _take(self, name: str, file: Path, last_stamp: str | None) -> None:
        stamp, key = sources.stamp(file), self.old.get(name, "")
        settings = f"{stamp} {_PARSER} {self.length} {self.with_pictures} {given_encoding()}"
        if stamp is None or last_stamp != f"{key} {settings}":
            sources.check(file, self.path)
            key = _key(file, self.length, _PARSER, self.with_pictures)
        if key != self.old.get(name):
            self.known.pop(name, None)
        if (self.with_pictures or name not in self.known) and not self._is_stored(key):
            copies = self.folder / manifest.PICTURES if self.with_pictures else None
            parsed_files.write(self.folder / _PARSED, key, _read(file, self.length, copies))
        self.files[name] = key
        if stamp is not None:
            self.stamps[name] = f"{key} {settings}"

    def _is_stored(self, key: str) -> bool:
        if not parsed_files.is_sound(self.folder / _PARSED, key):
            return False
        return not self.with_pictures or pictures.are_sound(_entries(self.folder, key), self.folder / manifest.PICTURES)

    def passages(self, name: str) -> Iterator[Passage]:
        return Parsed(*parsed_files.read(self.folder / _PARSED, self.files[name])[:2]).passages(name)


def _read(file: Path, length: int, copies: Path | None) -> list[Any]:
    """Returns a file's title and chunks, then its pictures. With a picture, it needs no text."""
    with bounded(file):
        entries = list(pictures.extract(file, copies)) if copies and pictures.may_hold_pictures(file) else []
    parsed = Parsed(None, [])
    try:
        if not (entries and pictures.is_picture(file)):
            parsed = parse(file, length)
    except DataError as error:
        if not entries or isinstance(error, PrivateError):
            raise
        progress.warn(f"{error}; only its pictures are indexed")
    return [parsed.title, parsed.chunks, *entries]


def _entries(folder: Path, key: str) -> list[pictures.Entry]:
    return [pictures.Entry(*entry) for entry in parsed_files.read(folder / _PARSED, key)[2:]]


def _keep_only(folder: Path, names: set[str]) -> None:
    stores = [folder / name for name in (manifest.EDITIONS, _PARSED, manifest.PICTURES) if (folder / name).is_dir()]
    for path in [path for store in stores for path in store.iterdir() if path.name not in names]:
        # Windows keeps a file that a server has open; the next update removes it.
        with suppress(OSError):
            if path.is_dir():
                (path / manifest.MANIFEST).unlink(missing_ok=True)
                shutil.rmtree(path)
            else:
                path.unlink()
