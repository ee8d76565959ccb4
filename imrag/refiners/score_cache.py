"""Scores on disk, shared between runs: a cross-encoder is the slowest part of an evaluation."""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from imrag.errors import RunError
from imrag.files import digest

Pair = tuple[str, str]


def cached_scores(path: Path, pairs: Sequence[Pair], score: Callable[[list[Pair]], list[float]]) -> list[float]:
    keys = {pair: digest(pair) for pair in pairs}
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=120)) as database:
            database.execute("CREATE TABLE IF NOT EXISTS scores (key TEXT PRIMARY KEY, score REAL) WITHOUT ROWID")
            known = {
                pair: float(row[0])
                for pair, key in keys.items()
                for row in database.execute("SELECT score FROM scores WHERE key = ?", (key,))
            }
            if missing := [pair for pair in keys if pair not in known]:
                known.update(zip(missing, score(missing), strict=True))
                with database:
                    rows = [(keys[pair], known[pair]) for pair in missing]
                    database.executemany("INSERT OR IGNORE INTO scores VALUES (?, ?)", rows)
    except sqlite3.Error as error:
        raise RunError(f"{path}: {error}; it is only a cache, and can be deleted") from error
    return [known[pair] for pair in pairs]
