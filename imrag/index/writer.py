"""Keeps one `imrag index` from taking a folder that another is building, or that was built from another source."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from imrag.data.passage_files import is_readme_or_license
from imrag.errors import SearchIndexError
from imrag.index import manifest, sources
from imrag.index.folder import holds_anything
from imrag.runtime import progress
from imrag.runtime.files import atomic

_SOURCE = "source.txt"


@contextmanager
def claim(folder: Path, source: Path) -> Iterator[None]:
    """A second command waits for the first if both have the same source, and is refused if not."""
    foreign = folder.is_file() or (holds_anything(folder) and not manifest.is_index(folder))
    if foreign or not source.exists() or (folder.exists() and not os.access(folder, os.W_OK)):
        # Nothing will be written, and a lock would be litter.
        yield
        return
    folder.mkdir(parents=True, exist_ok=True)
    lock, label, name = FileLock(folder / ".writer.lock"), folder / ".writer", os.fsencode(source.resolve())
    try:
        # The holder needs a moment to write its label.
        lock.acquire(timeout=0.2)
    except Timeout:
        with suppress(FileNotFoundError):
            if (other := label.read_bytes()) != name:
                raise SearchIndexError(
                    f"{folder} is in use by another `imrag index`, of {os.fsdecode(other)}; choose another out"
                ) from None
        progress.note(f"Waiting for another `imrag index` that writes into {folder}")
        lock.acquire()
    try:
        label.write_bytes(name)
        yield
    finally:
        label.unlink(missing_ok=True)
        lock.release()


@contextmanager
def updating(folder: Path, source: Path, *, replace: bool) -> Iterator[None]:
    """Claims an index of documents for an update, which would drop every file of another source."""
    with claim(folder, source):
        if not replace and source.exists() and (other := _other_source(folder, source)):
            raise SearchIndexError(
                f"the index {folder} was built from {other}, not from {source}; "
                "choose another out, or add replace=true to drop what it holds"
            )
        yield
        source, folder = source.resolve(), folder.resolve()
        # A relative path stays true when both are moved or copied together.
        path = os.path.relpath(source, folder) if source.drive == folder.drive else source
        with atomic(folder / _SOURCE) as temporary:
            temporary.write_bytes(os.fsencode(path))


def recorded_source(folder: Path) -> Path | None:
    """Returns what the index was built from, if that is known and still there."""
    with suppress(OSError):
        return (folder / os.fsdecode((folder / _SOURCE).read_bytes())).resolve(strict=True)
    return None


def _other_source(folder: Path, source: Path) -> str | None:
    """Names what the index was built from, unless that is `source`."""
    if (catalogue := manifest.catalogue(folder)) is None:
        return None
    if recorded := recorded_source(folder):
        return None if recorded.samefile(source) else str(recorded)
    # The source has moved or was not recorded, so only the files' names can tell.
    held = {name for name in catalogue["files"] if not is_readme_or_license(Path(name))} or set(catalogue["files"])
    found = {name for name, _ in sources.walk(source)}
    is_same = not found or (held & found and (source.is_dir() or held == found))
    return None if is_same else f"other documents, such as {min(held - found)}"
