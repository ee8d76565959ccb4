"""Bytes to text: Unicode in any of its encodings, or else Windows-1252, which is what Excel and Notepad write."""

import io
import json
import re
from collections.abc import Iterator

from imrag.errors import DataError
from imrag.runtime import progress

_PIECE = 1 << 20
_UNDECODED = re.compile("[\udc80-\udcff]")
_DECODED = re.compile("[^\x00-\x7f\udc80-\udcff]")
# Cyrillic, Greek and East Asian code pages give long runs of these. Western text does not.
_NOT_WESTERN = re.compile("[\udcc0-\udcff]{4}|[\udc80-\udcff]{6}|[\udc81\udc8d\udc8f\udc90\udc9d]")


def pieces(name: str, stream: io.BufferedReader) -> Iterator[str]:
    """Lines with their ends. A very long one comes in several pieces, so that its reader can refuse it early."""
    encoding = json.detect_encoding(stream.peek(4)[:4])
    errors = "surrogateescape" if encoding.startswith("utf-8") else "strict"
    text = io.TextIOWrapper(stream, encoding, errors, newline="")
    line, unicode, windows = 1, 0, 0
    try:
        while piece := text.readline(_PIECE):
            if "\0" in piece:
                raise DataError(f"{name}, line {line}: holds binary data, not text")
            if not piece.isascii():
                unicode = unicode or line * bool(_DECODED.search(piece))
                if odd := _UNDECODED.search(piece):
                    if _NOT_WESTERN.search(piece) or unicode == line:
                        raise _ambiguous(name, line, 0)
                    if unicode:
                        raise _ambiguous(name, line, unicode)
                    piece = piece.encode("ascii", "surrogateescape").decode("cp1252")
                    if not windows:
                        windows, sample = line, piece[max(0, odd.start() - 15) : odd.end() + 15].strip()
                        progress.warn(f"{name}, line {line}: not UTF-8, so read as Windows-1252: {sample!r}")
                elif windows:
                    raise _ambiguous(name, windows, line)
            yield piece
            line += piece.endswith(("\n", "\r"))
    except UnicodeError as error:
        raise DataError(f"{name}: not {encoding.upper()} text after line {line}; save the file as UTF-8") from error


def _ambiguous(name: str, line: int, unicode: int) -> DataError:
    cause = f", though line {unicode} has UTF-8" if unicode else " or Windows-1252 text"
    return DataError(f"{name}, line {line}: not UTF-8{cause}; save the file as UTF-8")
