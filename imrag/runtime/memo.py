"""A model's results on disk, shared between runs: scoring and writing are the slowest parts of an evaluation."""

import json
import os
import sqlite3
from collections.abc import Callable, Hashable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar

from imrag.errors import RunError
from imrag.runtime import progress
from imrag.runtime.files import digest

Item = TypeVar("Item", bound=Hashable)

_SELECT = "SELECT result, hash FROM results JOIN hashes USING (key) WHERE key = ?"


def cached(path: Path, items: Sequence[Item], compute: Callable[[list[Item]], list[Any]]) -> list[Any]:
    """Computes only the results that `path` lacks. JSON must be able to hold items and results."""
    keys = {item: digest(item) for item in items}
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
    # A cache that is read-only must not stop the work.
    file = path if os.access(path.parent, os.W_OK) else ":memory:"
    try:
        with closing(sqlite3.connect(file, timeout=120)) as database:
            database.execute("CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, result TEXT) WITHOUT ROWID")
            database.execute("CREATE TABLE IF NOT EXISTS hashes (key TEXT PRIMARY KEY, hash TEXT) WITHOUT ROWID")
            known = {}
            for item, key in keys.items():
                for result, expected in database.execute(_SELECT, (key,)).fetchall():
                    if expected == digest(str(result)):
                        known[item] = json.loads(result)
                    else:
                        progress.warn(f"{path} holds a damaged result, which is computed again")
            if missing := [item for item in keys if item not in known]:
                known.update(zip(missing, compute(missing), strict=True))
                with database:
                    rows = [(keys[item], json.dumps(known[item])) for item in missing]
                    database.executemany("REPLACE INTO results VALUES (?, ?)", rows)
                    database.executemany("REPLACE INTO hashes VALUES (?, ?)", [(k, digest(r)) for k, r in rows])
    except (sqlite3.Error, json.JSONDecodeError) as error:
        raise RunError(f"{path}: {error}; it is only a cache, and can be deleted") from error
    return [known[item] for item in items]
