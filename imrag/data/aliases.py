"""Reads 2WikiMultihopQA's id_aliases.json, which gives the other names of each Wikidata entity."""

from pathlib import Path

from imrag.data.layouts import Aliases
from imrag.data.records import as_text, errors_at, read_file
from imrag.errors import DataError


def read_aliases(path: Path | None) -> Aliases:
    """Demonyms count too, as they do for the official scorer."""
    if path is None:
        return {}
    aliases: dict[str, list[str]] = {}
    for location, row in read_file(path):
        lists = [row.get("aliases"), row.get("demonyms") or []] if isinstance(row, dict) else [None]
        with errors_at(location):
            if not all(isinstance(names, list) for names in lists):
                raise ValueError("expected an object with 'Q_id' and a list 'aliases'")
            found = [as_text(name, "aliases") for names in lists for name in names or ()]
            aliases.setdefault(as_text(row.get("Q_id"), "Q_id"), []).extend(found)
    if not aliases:
        raise DataError(f"{path}: holds no aliases")
    return aliases
