"""Rewrites RTF so that anydoc reads what a person sees: without hidden and deleted text, and with superscripts."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from imrag.errors import DataError
from imrag.formats.marks import LEVEL, RAISE, SINK

_TOKEN = re.compile(rb"\\([a-zA-Z]+)(-?\d{1,10})? ?|\\'..|\\.|[{}]|[\r\n]+|[^\\{}\r\n]+", re.DOTALL)
_SYMBOL_FONT = re.compile(rb"\\f(\d+)[^;]{0,200}?[ }](?:Symbol|Wingdings[ 23]*)[;{]")
_CHARACTERS = frozenset(b"u tab emdash endash bullet lquote rquote ldblquote rdblquote".split())
_NOT_BODY = frozenset([b"fonttbl", b"stylesheet", b"listtext", b"pntext", b"pict"])
_SHIFTS = {b"super": RAISE, b"up": RAISE, b"sub": SINK, b"dn": SINK, b"nosupersub": LEVEL}


@dataclass(frozen=True)
class _Look:
    shift: str = LEVEL
    hidden: bool = False
    deleted: bool = False
    font: bytes | None = None
    is_body: bool = True


def _after(look: _Look, word: bytes, number: bytes | None) -> _Look:
    is_on = number != b"0"
    if word in _SHIFTS:
        return replace(look, shift=_SHIFTS[word] if is_on else LEVEL)
    if word in (b"v", b"deleted"):
        return replace(look, hidden=is_on) if word == b"v" else replace(look, deleted=is_on)
    if word == b"f":
        return replace(look, font=number)
    if word == b"plain":
        return _Look(is_body=look.is_body)
    return replace(look, is_body=False) if word in _NOT_BODY else look


def mark(file: Path) -> bytes:
    content, place = file.read_bytes(), 0
    symbols = set(_SYMBOL_FONT.findall(content))
    looks, written, marked = [_Look()], LEVEL, bytearray()
    while token := _TOKEN.match(content, place):
        place, piece, word, look = token.end(), token[0], token[1], looks[-1]
        shift = LEVEL
        if word == b"bin":
            place += abs(int(token[2] or 0))
            piece = content[token.start() : place]
        elif piece == b"{":
            looks.append(look)
        elif piece == b"}":
            looks[1:] = looks[1:-1]
        elif piece == b"\\*":
            is_symbol = re.match(rb"\\fldinst[^}]{0,200}?SYMBOL ", content[place : place + 220])
            _refuse_if(file, bool(is_symbol))
            looks[-1] = replace(look, is_body=False)
        elif word and word not in _CHARACTERS:
            looks[-1] = _after(look, word, token[2])
        elif look.is_body and piece[0] not in b"\r\n":
            if look.hidden or look.deleted:
                continue
            _refuse_if(file, look.font in symbols and piece.strip() not in (b"", b"\\tab", b"\\'b7"))
            shift = look.shift
        if shift not in (LEVEL, written):
            marked += _switch(written := shift)
        marked += piece
        if written != LEVEL and (looks[-1].shift == LEVEL or word in (b"par", b"cell")):
            marked += _switch(written := LEVEL)
    return bytes(marked)


def _switch(shift: str) -> bytes:
    return b"{\\uc1\\u%d?}" % (ord(shift) - (1 << 16))


def _refuse_if(file: Path, has_symbols: bool) -> None:
    if has_symbols:
        raise DataError(f"{file}: sets text in a font of symbols, which would be misread in RTF; save it as .docx")
