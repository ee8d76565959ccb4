"""Decodes bytes as Unicode or else as Windows-1252, which is what Excel and Notepad write."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from imrag.errors import DataError
from imrag.formats.limits import DOCUMENT_CHARACTERS
from imrag.runtime import progress

_UNDECODED = re.compile("[\udc80-\udcff]")
_DECODED = re.compile("[^\x00-\x7f\udc80-\udcff]")
# Cyrillic, Greek and East Asian code pages give long runs of these. Western text does not.
_NOT_WESTERN = re.compile("[\udcc0-\udcff]{4}|[\udc80-\udcff]{6}|[\udc81\udc8d\udc8f\udc90\udc9d]")
# A rule of dashes or dots is Western, however long.
_RULE = re.compile("([\udca0-\udcff])\\1{2,}|[\udc85\udc91-\udc97\udca0\udcab\udcb7\udcbb]{3,}")
_CHARSET = re.compile(rb"""(?:<meta[^>]*charset|<\?xml[^>]*encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)


def read_lines(name: str, stream: io.BufferedReader) -> Iterator[str]:
    """Yields lines with their ends. A very long line comes in chunks, so that a parser can refuse it early."""
    # Detectors misread silently: charset-normalizer can take "€5" in UTF-8 for Windows-1252.
    encoding = json.detect_encoding(stream.peek(4)[:4])
    text = io.TextIOWrapper(stream, encoding, "surrogateescape" if "utf-8" in encoding else "strict", newline="")
    number, first_utf8, first_cp1252 = 1, 0, 0
    try:
        while line := text.readline(1 << 20):
            if "\0" in line:
                raise DataError(f"{name}, line {number}: holds binary data, not text")
            if not line.isascii():
                if not first_utf8 and _DECODED.search(line):
                    first_utf8 = number
                invalid = _UNDECODED.search(line)
                if invalid and (first_utf8 == number or _NOT_WESTERN.search(_RULE.sub(" ", line))):
                    raise _not_utf8(name, number, " or Windows-1252 text")
                if first_utf8 and (invalid or first_cp1252):
                    raise _not_utf8(name, first_cp1252 or number, f", though line {first_utf8} has UTF-8")
                if invalid:
                    line = line.encode("ascii", "surrogateescape").decode("cp1252")
                    if not first_cp1252:
                        first_cp1252, sample = number, line[max(0, invalid.start() - 15) : invalid.end() + 15].strip()
                        progress.warn(f"{name}, line {number}: not UTF-8, so read as Windows-1252: {sample!r}")
            yield line
            number += line.endswith(("\n", "\r"))
    except UnicodeError as error:
        raise DataError(f"{name}: not {encoding.upper()} text after line {number}; save the file as UTF-8") from error


def _not_utf8(name: str, line: int, detail: str) -> DataError:
    return DataError(f"{name}, line {line}: not UTF-8{detail}; save the file as UTF-8")


def read_text(file: Path) -> str:
    text = io.StringIO(newline="")
    with file.open("rb") as stream:
        for line in read_lines(str(file), stream):
            text.write(line)
            if text.tell() > DOCUMENT_CHARACTERS:
                raise DataError(f"{file}: longer than the limit of {DOCUMENT_CHARACTERS:,} characters")
    return re.sub(r"\r\n?", "\n", text.getvalue())


def read_html(file: Path) -> str:
    """Editors leave a page's declared encoding as it was, so it counts only for what is not UTF-8."""
    content = file.read_bytes() if file.stat().st_size < DOCUMENT_CHARACTERS else b""
    declared = _CHARSET.search(content[:2048])
    name = declared[1].decode().lower() if declared else "utf"
    # Browsers read Latin-1 as Windows-1252.
    for encoding in () if name.startswith("utf") else ("utf-8-sig", "cp1252" if name == "iso-8859-1" else name):
        with suppress(LookupError, UnicodeError):
            return content.decode(encoding)
    return read_text(file)
