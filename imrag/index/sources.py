"""Finds the files under a path that an index of documents may read."""

import os
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from imrag.data import passage_files
from imrag.data.documents import kind_of
from imrag.data.records import as_text
from imrag.errors import DataError
from imrag.formats import secrets
from imrag.formats.files import is_hidden
from imrag.index import pictures
from imrag.index.manifest import is_index
from imrag.runtime import progress
from imrag.runtime.files import is_clutter

_SETTLED_NS = 2_000_000_000
"""Some file systems count time this coarsely, so a file could change again and keep its times."""


def walk(path: Path) -> Iterator[tuple[str, Path]]:
    """Yields each file with its name in the folder. Hidden ones, and indexes kept there, are left out."""
    if not path.is_dir():
        yield as_text(path.name, "name"), path
        return
    for found, folders, names in os.walk(path, onerror=lambda e: progress.warn(f"skipped {e.filename}: {e.strerror}")):
        folder = Path(found)
        folders[:] = sorted(name for name in folders if not name.startswith(".") and not is_index(folder / name))
        for link in (folder / name for name in folders if (folder / name).is_symlink()):
            progress.warn(f"skipped {link}: links to folders are not followed")
        prefix = "".join(f"{part}/" for part in folder.relative_to(path).parts)
        yield from ((as_text(prefix + name, "name"), folder / name) for name in sorted(names) if not is_clutter(name))


def stamp(file: Path) -> str | None:
    """Returns a text that changes whenever the file does. A link, or a file that was just written, has none."""
    found = file.lstat()
    if not stat.S_ISREG(found.st_mode) or time.time_ns() - max(found.st_mtime_ns, found.st_ctime_ns) < _SETTLED_NS:
        return None
    return f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns} {found.st_ino}"


def check(file: Path, source: Path) -> None:
    """Refuses what the user did not mean to share by naming `source`."""
    if not file.is_file():
        raise DataError(f"{file}: not a regular file")
    if file != source and file.is_symlink():
        target, folder = file.resolve(), source.resolve()
        if not target.is_relative_to(folder) or is_hidden(target.relative_to(folder)):
            raise secrets.PrivateError(f"{file}: a link to a file that is hidden, or outside {source}")
        secrets.check_file(file, target.name)
    secrets.check_file(file, file.name)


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
    return not others and any(kind_of(file) or (file != path and not file.suffix) for _, file in walk(path))
