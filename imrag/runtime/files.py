"""Atomic writes and checked reads: a reader, or a run resumed after a kill, sees a whole file or none."""

import errno
import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import UnionType
from typing import Any

import xxhash

from imrag.errors import DamagedError, ImragError, first_line

_CLUTTER = frozenset(["thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "__macosx", "@eadir"])
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# Libraries drop the error's number. Torch and NumPy report only that a write fell short.
_SHORT_WRITE = r"unexpected pos \d+ vs|file write failed|iostream error|\d+ requested and \d+ written"
_NO_ROOM_TEXT = re.compile("|".join([*map(os.strerror, _NO_ROOM), _SHORT_WRITE]))


def is_disk_full(error: BaseException | None) -> bool:
    if isinstance(error, OSError) and error.errno is not None:
        return error.errno in _NO_ROOM
    return not isinstance(error, ImragError) and _NO_ROOM_TEXT.search(str(error)) is not None


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Reports a full disk in one line, whichever library meets it while it writes `path`."""
    try:
        yield
    except Exception as error:
        if not is_disk_full(error):
            raise
        raise OSError(
            f"cannot write {path}: the disk is full, or a limit on space is reached. "
            "Free some space, and run the same command again"
        ) from error


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a temporary name beside `path`, for a file or a folder, that becomes `path` on success."""
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            if temporary.is_file():
                with temporary.open("r+b") as file:
                    os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            if temporary.is_dir():
                shutil.rmtree(temporary)
            temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def write_jsonl(path: Path, rows: Iterable[object]) -> None:
    with atomic(path) as temporary, temporary.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def read_json(path: Path, cure: str = "") -> Any:
    """Read back a file that a run wrote."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise DamagedError(f"{path} is missing or damaged: {first_line(error)}", cure) from error


def read_record(path: Path, cure: str = "", **kinds: type | UnionType) -> dict[str, Any]:
    """Reads back a JSON object that must have these keys, of these types."""
    record = read_json(path, cure)
    if not isinstance(record, dict):
        raise DamagedError(f"{path} is damaged: it is not a JSON object", cure)
    for key, kind in kinds.items():
        if key not in record or not isinstance(record[key], kind):
            fault = f"its '{key}' is of the wrong type" if key in record else f"it has no '{key}'"
            raise DamagedError(f"{path} is damaged: {fault}", cure)
    return record


def copy_tree(source: Path, target: Path) -> None:
    """Copies a folder atomically. Nothing is hard-linked, since damage to one copy would then reach them all."""
    with atomic(target) as temporary:
        shutil.copytree(source, temporary, copy_function=shutil.copyfile)


def is_clutter(name: str) -> bool:
    """Says whether a file is hidden, or is one that a file manager leaves in the folders that it shows."""
    return name.startswith(".") or name.lower() in _CLUTTER


def digest(value: object) -> str:
    """Returns a short, stable name for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _quick_checksum(path: Path) -> str:
    """A checkpoint may be many gigabytes, and its hash need only find accidents."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def checksums(folder: Path, *, without: str) -> dict[str, str]:
    """Hashes the files that lie directly in the folder, except those that match the pattern `without`."""
    files = (path for path in sorted(folder.iterdir()) if path.is_file() and not is_clutter(path.name))
    return {path.name: _quick_checksum(path) for path in files if not path.match(without)}


def check_files(folder: Path, expected: dict[str, str], cure: str = "") -> None:
    for name, wanted in expected.items():
        if not (path := folder / name).is_file():
            raise DamagedError(f"{path} is missing", cure)
        if _quick_checksum(path) != wanted:
            raise DamagedError(f"{path} is damaged: it fails its checksum", cure)
