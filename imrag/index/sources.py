"""Selects the files of a folder that go into its index."""

import os
from collections.abc import Iterator
from pathlib import Path

from imrag.data import passage_files
from imrag.data.documents import kind_of
from imrag.data.records import as_text
from imrag.index.manifest import is_index
from imrag.runtime import progress


def walk(path: Path) -> Iterator[tuple[str, Path]]:
    """Yields each file with its name in the folder. Hidden ones, and indexes kept there, are left out."""
    if not path.is_dir():
        yield as_text(path.name, "name"), path
        return
    for folder, folders, names in os.walk(path, onerror=lambda e: progress.warn(f"skipped {e.filename}: {e.strerror}")):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and not is_index(Path(folder, name)))
        for link in (Path(folder, name) for name in folders if Path(folder, name).is_symlink()):
            progress.warn(f"skipped {link}: links to folders are not followed")
        for file in (Path(folder, name) for name in sorted(names) if not name.startswith(".")):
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
