"""A model's results on disk, shared between runs: scoring and writing are the slowest parts of an evaluation."""

import json
import sqlite3
from collections.abc import Callable, Hashable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

from imrag.errors import RunError
from imrag.runtime.files import digest

Item = TypeVar("Item", bound=Hashable)


def cached(path: Path, items: Sequence[Item], compute: Callable[[list[Item]], list[Any]]) -> list[Any]:
    """Computes only the results that `path` lacks. JSON must be able to hold items and results."""
    keys = {item: digest(item) for item in items}
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=120)) as database:
            database.execute("CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, result TEXT) WITHOUT ROWID")
            known = {
                item: json.loads(row[0])
                for item, key in keys.items()
                for row in database.execute("SELECT result FROM results WHERE key = ?", (key,))
            }
            if missing := [item for item in keys if item not in known]:
                known.update(zip(missing, compute(missing), strict=True))
                with database:
                    rows = [(keys[item], json.dumps(known[item])) for item in missing]
                    database.executemany("INSERT OR IGNORE INTO results VALUES (?, ?)", rows)
    except sqlite3.Error as error:
        raise RunError(f"{path}: {error}; it is only a cache, and can be deleted") from error
    return [known[item] for item in items]
