"""A folder that is built in resumable steps, and counts only once its manifest is written."""

import json
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

from imrag import migrations
from imrag.errors import SearchIndexError, first_line
from imrag.runtime import progress
from imrag.runtime.files import checksum, digest, is_clutter, write_json
from imrag.runtime.version import __version__

FORMAT = 1
MANIFEST = "manifest.json"
PLAN = "building.json"
LOCK = ".lock"
CATALOGUE = "documents.json"
EDITIONS = "editions"
PICTURES = "pictures"

Opened = TypeVar("Opened")
Settings = dict[str, Any]
Build = Callable[[Path, Path], dict[str, Any]]
"""Given the folder for its files and one for scratch work, both as a killed build left them, returns facts."""


def differences(found: Settings, wanted: Settings) -> str:
    keys = [key for key in dict.fromkeys([*found, *wanted]) if found.get(key) != wanted.get(key)]
    return ", ".join(f"{key} is {found.get(key)!r} there and {wanted.get(key)!r} here" for key in keys)


class DamagedIndexError(SearchIndexError):
    """A file of the index is missing, or is not as it was written."""

    def __init__(self, folder: Path, fault: str) -> None:
        super().__init__(f"the index is damaged: {fault}. Delete {folder} and build it again")
        self.fault = fault


def _read(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise DamagedIndexError(path.parent, f"{path} cannot be read ({first_line(error)})") from error
    if not isinstance(content, dict) or "format" not in content:
        raise SearchIndexError(f"{path} was not written by imrag")
    if content["format"] != FORMAT:
        raise SearchIndexError(
            f"{path.parent} has index format {content['format']}, and imrag {__version__} reads {FORMAT}; upgrade"
        )
    if "seal" not in content or content.pop("seal") != digest(content):
        raise DamagedIndexError(path.parent, f"{path} has been changed")
    return content


def _write(path: Path, content: dict[str, Any]) -> None:
    content = {"format": FORMAT, **content}
    write_json(path, content | {"seal": digest(content)})


def settings_of(folder: Path) -> Settings | None:
    """Returns what the folder is built from, finished or not."""
    path = next((folder / name for name in (MANIFEST, PLAN) if (folder / name).exists()), None)
    return None if path is None else dict(_read(path)["settings"])


def is_catalogue(folder: Path) -> bool:
    """Checks whether the folder is an index of documents, finished or not."""
    editions = folder / EDITIONS
    if not editions.is_dir():
        return False
    ours = [re.fullmatch("[0-9a-f]{16}", path.name) for path in editions.iterdir() if not is_clutter(path.name)]
    return all(ours) or (any(ours) and (folder / CATALOGUE).exists())


def is_index(folder: Path) -> bool:
    """A web site has a manifest.json too."""
    with suppress(SearchIndexError):
        return is_catalogue(folder) or settings_of(folder) is not None
    return False


def catalogue(folder: Path) -> dict[str, Any] | None:
    """Returns what an index of documents holds, as of its last finished update."""
    exists = is_catalogue(folder) and (folder / CATALOGUE).exists()
    return migrations.index_catalogue(_read(folder / CATALOGUE)) if exists else None


def write_catalogue(folder: Path, content: dict[str, Any]) -> None:
    _write(folder / CATALOGUE, content)


def verify(folder: Path) -> dict[str, Any]:
    """Returns the manifest, once every file is found to be as it was written."""
    if not (folder / MANIFEST).exists():
        if (folder / PLAN).exists() or is_catalogue(folder):
            raise SearchIndexError(f"{folder} is unfinished; run its `imrag index` command again to resume")
        raise SearchIndexError(f"{folder} is not an index: it has no {MANIFEST}. `imrag index PATH out=DIR` makes one")
    manifest = _read(folder / MANIFEST)
    for name, expected in manifest["files"].items():
        path = folder / "data" / name
        if not path.is_file():
            raise DamagedIndexError(folder, f"{path} is missing")
        if (size := path.stat().st_size) != expected["bytes"]:
            raise DamagedIndexError(folder, f"{path} has {size} bytes, not {expected['bytes']}")
        if checksum(path) != expected["sha256"]:
            raise DamagedIndexError(folder, f"{path} fails its checksum")
    return manifest


def mending(folder: Path, build_and_open: Callable[[], Opened]) -> Opened:
    """Builds the folder a second time if it turns out to be damaged."""
    with suppress(DamagedIndexError):
        return build_and_open()
    with FileLock(folder / LOCK):
        # Another process may have mended it since.
        try:
            if settings_of(folder) is not None and (folder / MANIFEST).exists():
                verify(folder)
        except DamagedIndexError as error:
            progress.warn(f"{error.fault}; {folder} is built again")
            # An empty plan matches no settings, so the build starts over.
            _write(folder / PLAN, {"settings": {}})
            (folder / MANIFEST).unlink(missing_ok=True)
    return build_and_open()


def check_settings(folder: Path, wanted: Settings) -> None:
    found = settings_of(folder)
    if found is not None and found != wanted:
        raise SearchIndexError(f"the index {folder} does not match: {differences(found, wanted)}")


def ensure(folder: Path, settings: Settings, build: Build) -> None:
    """Build the folder, or finish building it, unless it is finished. A second process waits for the first."""
    if (folder / MANIFEST).exists() and not (folder / PLAN).exists():
        return
    data, work = folder / "data", folder / "work"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / LOCK):
        if not (folder / MANIFEST).exists():
            if settings_of(folder) != settings:
                # What an unfinished build made of another source, such as a file since mended, is of no use.
                for stale in (data, work):
                    shutil.rmtree(stale, ignore_errors=True)
            _write(folder / PLAN, {"settings": settings})
            data.mkdir(exist_ok=True)
            # A kill in the middle of a write leaves its temporary file behind.
            for leftover in data.glob(".*.tmp"):
                leftover.unlink()
            facts = build(data, work)
            written = sorted(path for path in data.iterdir() if not is_clutter(path.name))
            files = {path.name: {"bytes": path.stat().st_size, "sha256": checksum(path)} for path in written}
            _write(folder / MANIFEST, {"settings": settings, "facts": facts, "files": files})
        shutil.rmtree(work, ignore_errors=True)
        (folder / PLAN).unlink(missing_ok=True)
