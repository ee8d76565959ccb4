"""The pictures of an index of documents. Each is a file named by its hash, and a passage that holds its caption."""

import hashlib
import posixpath
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from imrag.data.documents import default_title, kind_of, stored_title
from imrag.data.records import as_text
from imrag.errors import SearchIndexError
from imrag.formats import pictures
from imrag.formats.markdown import to_html
from imrag.formats.text import read_html, read_text
from imrag.runtime import progress
from imrag.runtime.files import atomic
from imrag.types import Origin, Passage

_LABEL = "Picture: "


class Entry(NamedTuple):
    """What a file says of one picture. It has the name of its stored copy, or else an address."""

    stored: str | None
    address: str | None
    caption: str
    page: int | None


def is_picture(file: Path) -> bool:
    return file.suffix.lower() in pictures.SUFFIXES and kind_of(file) is None


def may_hold_pictures(file: Path) -> bool:
    return is_picture(file) or kind_of(file) in ("pdf", "html", "markdown")


def extract(file: Path, folder: Path) -> Iterator[Entry]:
    """Copies the file's pictures into `folder`, so that the index stands alone."""
    for picture in _pictures_in(file):
        name = None
        if picture.jpeg is not None:
            with atomic(folder / (name := _name(picture.jpeg))) as temporary:
                temporary.write_bytes(picture.jpeg)
        caption = " ".join(as_text(picture.caption, "caption").split())
        yield Entry(name, picture.address and as_text(picture.address, "src"), caption, picture.page)


def _pictures_in(file: Path) -> Iterable[pictures.Picture]:
    match kind_of(file):
        case "pdf":
            return pictures.in_pdf(file)
        case "html":
            return pictures.in_html(file, read_html(file))
        case "markdown":
            return pictures.in_html(file, to_html(read_text(file)))
    return pictures.from_picture(file)


def _name(jpeg: bytes) -> str:
    return f"{hashlib.sha256(jpeg).hexdigest()[:32]}.jpg"


def read(path: Path) -> bytes:
    """A picture is checked when it is read, since checking them all would slow every opening of the index."""
    with suppress(OSError):
        if _name(jpeg := path.read_bytes()) == path.name:
            return jpeg
    raise SearchIndexError(f"{path} is missing or damaged; run the index's `imrag index` command again to mend it")


def are_sound(entries: Iterable[Entry], folder: Path) -> bool:
    with suppress(SearchIndexError):
        return all(read(folder / entry.stored) for entry in entries if entry.stored)
    return False


def passages(files: Mapping[str, Sequence[Entry]], length: int) -> dict[str, Passage]:
    """Returns each stored picture's passage. One that stands in two places is cited from the first."""
    captions = _captions(files)
    found: dict[str, Passage] = {}
    counts: Counter[str] = Counter()
    for name, entries in files.items():
        for entry in entries:
            if entry.stored and entry.stored not in found:
                counts[name] += 1
                found[entry.stored] = Passage(
                    title=stored_title(f"{name} (picture {counts[name]})"),
                    sentences=(f"{_LABEL}{captions.get(entry.stored, default_title(name))}"[:length],),
                    origin=Origin(file=name, page=entry.page),
                )
            elif entry.stored and (origin := found[entry.stored].origin) and name != origin.file:
                also = (*origin.also, Origin(file=name, page=entry.page))
                found[entry.stored] = replace(found[entry.stored], origin=replace(origin, also=also))
    return found


def has_caption(passage: Passage) -> bool:
    """Without one, the passage holds the words of its file's name."""
    return passage.text != _LABEL + default_title(passage.heading.rpartition(" (picture ")[0])


def _captions(files: Mapping[str, Sequence[Entry]]) -> dict[str, str]:
    """An address is only looked up among the indexed picture files, to lend one of them its caption."""
    own = {
        name: held[0].stored for name, held in files.items() if held and Path(name).suffix.lower() in pictures.SUFFIXES
    }
    captions: dict[str, str] = {}
    absent = []
    for name, entries in files.items():
        for entry in entries:
            path = unquote((entry.address or "").partition("#")[0].partition("?")[0]).replace("\\", "/")
            target = posixpath.normpath(posixpath.join(posixpath.dirname(name), path))
            if not (stored := entry.stored or own.get(target.removeprefix("/"))):
                absent.append(f"{(entry.address or '')[:80]} in {name}")
            elif entry.caption:
                captions.setdefault(stored, entry.caption)
    if absent:
        progress.note(f"Linked pictures left out, as no indexed file holds them: {len(absent):,}, such as {absent[0]}")
    return captions
