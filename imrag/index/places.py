"""Finds where a cited sentence stands in its file. A line is looked up when it is cited, so it follows later edits."""

import html
import re
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path, PurePosixPath

from imrag.data.documents import default_title, kind_of
from imrag.errors import DataError
from imrag.formats.text import read_html, read_text
from imrag.types import Passage

_READERS = {"text": read_text, "markdown": read_text, "table": read_text, "html": read_html}
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
# These are tags and the targets of Markdown's links, whose words a reader does not see.
_MARKUP = re.compile(r"</?[a-zA-Z][^<>]{0,2000}>|(?<=\])(\([^()]{0,2000}\)|\[[^\[\]]{0,200}\])")
_COLUMN_NAME = re.compile(r"(^|; )[^:;]*: ")
_ITEM_NUMBER = re.compile(r"^\w{1,5}\. ")


def sheet_of(passage: Passage) -> str | None:
    """A workbook of several sheets has a section for each, which follows the file's name in the title."""
    file = PurePosixPath(passage.origin.file if passage.origin else "")
    if file.suffix.lower() not in _WORKBOOKS:
        return None
    name = re.escape(default_title(file.name))
    found = re.fullmatch(rf"(?:.*? \({name}, |{name} \((?!{name}\)))(.+)\)", passage.heading)
    return found[1] if found else None


def lines_of(passage: Passage, numbers: Sequence[int], source: Path | None) -> list[int | None]:
    """`source` is what was indexed. A sentence that is gone, or that its neighbours do not single out, has no line."""
    if passage.origin is not None and source is not None:
        with suppress(DataError, OSError):
            file = source / passage.origin.file if source.is_dir() else source
            if file.is_file() and (read := _READERS.get(kind_of(file) or "")):
                lines = _words(read(file))
                return [_line(lines, passage.sentences, number) for number in numbers]
    return [None] * len(numbers)


def _words(text: str) -> list[str]:
    """Returns each line's words, with a space before each."""
    visible = _MARKUP.sub(lambda markup: " " + "\n" * markup[0].count("\n"), text)
    return ["".join(f" {word}" for word in re.findall(r"[^\W_]+", html.unescape(line))) for line in visible.split("\n")]


def _line(lines: list[str], sentences: tuple[str, ...], number: int) -> int | None:
    text, ends = "".join(lines) + " ", list(accumulate(map(len, lines)))
    # A table's row was given its columns' names, and a list's item its number, which their lines lack.
    for written in (sentences, *([added.sub(" ", one) for one in sentences] for added in (_ITEM_NUMBER, _COLUMN_NAME))):
        words = ["".join(_words(sentence)) for sentence in written]
        for first, last in ((number, number), (number, number + 1), (max(0, number - 1), number)):
            wanted = "".join(words[first : last + 1]) + " "
            if words[number] and (start := text.find(wanted)) == text.rfind(wanted) >= 0:
                return bisect_right(ends, start + len("".join(words[first:number]))) + 1
    return None
