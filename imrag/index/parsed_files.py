"""What was read from each document, kept with a hash so that damage cannot reach the next edition."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from imrag import migrations
from imrag.errors import DamagedError
from imrag.runtime import progress
from imrag.runtime.files import digest, read_json, write_text


def write(store: Path, key: str, content: list[Any]) -> None:
    write_text(store / f"{key}.json", json.dumps([*content, digest([key, *content])], ensure_ascii=False))


def read(store: Path, key: str) -> list[Any]:
    return list(read_json(store / f"{key}.json")[:-1])


def is_sound(store: Path, key: str) -> bool:
    if not (path := store / f"{key}.json").exists():
        return False
    with suppress(DamagedError, TypeError, ValueError):
        *content, seal = read_json(path)
        if (sound := seal == digest([key, *content])) or migrations.is_unsealed(seal):
            return bool(sound)
    progress.warn(f"{path} is damaged, so its document is read again")
    return False
