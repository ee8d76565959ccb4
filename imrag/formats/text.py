"""Decodes bytes strictly: by a byte-order mark, or else by the label that the text declares or the user gives."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

import webencodings

from imrag.errors import ConfigError, DataError
from imrag.formats.limits import DOCUMENT_CHARACTERS
from imrag.runtime import progress

UTF8 = "utf-8"
_CHUNK, _LONG_LINE = 1 << 16, 1 << 20
_CHARSET = re.compile(rb"""(?:<meta[^>]*charset|<\?xml[^>]*encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)

_given: ContextVar[str] = ContextVar("encoding", default=UTF8)


@contextmanager
def decoding(label: object) -> Iterator[None]:
    """Applies the `encoding` key to every file that is read meanwhile. None leaves it as it is."""
    if (encoding := webencodings.lookup(given_encoding() if label is None else str(label))) is None:
        raise ConfigError(f"encoding={label}: use a name that browsers know, such as windows-1252, gbk or iso-2022-jp")
    token = _given.set(encoding.name)
    try:
        yield
    finally:
        _given.reset(token)


def given_encoding() -> str:
    return _given.get()


def read_lines(name: str, stream: IO[bytes], declared: str = "") -> Iterator[str]:
    """Yields lines with their ends. A very long line comes in chunks, so that a parser can refuse it early."""
    label = webencodings.lookup(declared) or webencodings.lookup(given_encoding())
    head, used, number, rest = stream.read(_CHUNK), label, 1, ""
    try:
        chunks, used = webencodings.iter_decode(chain([head], iter(partial(stream.read, _CHUNK), b"")), label, "strict")
        if not used.name.startswith("utf"):
            _warn_of_utf8(name, head, used.name)
        for chunk in chain(chunks, [""]):
            text = rest + chunk
            # UTF-16 without its mark, and ISO-2022, are valid UTF-8.
            if (place := max(text.find("\0"), text.find("\x1b$"))) >= 0:
                raise _undecoded(
                    name, number + text.count("\n", 0, place), f"binary data, or not {used.name.upper()} text"
                )
            lines = io.StringIO(text, newline="").readlines()
            rest = lines.pop() if chunk and not text.endswith("\n") and len(lines[-1]) < _LONG_LINE else ""
            yield from lines
            number += text.count("\n")
    except UnicodeDecodeError as error:
        line = number + error.object.count(b"\n", 0, error.start)
        raise _undecoded(name, line, f"not {used.name.upper()} text") from error


def _undecoded(name: str, line: int, fault: str) -> DataError:
    cure = "save it as UTF-8, or name its encoding, as in encoding=windows-1252"
    return DataError(f"{name}, line {line}: {fault}; {cure}")


def _warn_of_utf8(name: str, head: bytes, label: str) -> None:
    """Most code pages accept any bytes, so a wrong label raises no error."""
    with suppress(UnicodeError):
        if not codecs.getincrementaldecoder(UTF8)().decode(head).isascii():
            progress.warn(f"{name}: read as {label}, but looks like UTF-8; if it is, save it with a byte-order mark")


def decode(name: str, stream: IO[bytes], declared: str = "") -> str:
    text = io.StringIO(newline=None)
    for line in read_lines(name, stream, declared):
        text.write(line)
        if text.tell() > DOCUMENT_CHARACTERS:
            raise DataError(f"{name}: longer than the limit of {DOCUMENT_CHARACTERS:,} characters")
    return text.getvalue()


def read_text(file: Path) -> str:
    with file.open("rb") as stream:
        return decode(str(file), stream)


def read_html(file: Path) -> str:
    with file.open("rb") as stream:
        return decode(str(file), stream, declared_in_html(stream.peek(4096)[:4096]))


def declared_in_html(head: bytes) -> str:
    """A declaration that can be read as ASCII is not in UTF-16, whatever it says."""
    label = found[1].decode() if (found := _CHARSET.search(head)) else ""
    return UTF8 if label.lower().startswith("utf") else label
