"""Reads e-mail: who wrote to whom and when, and the body."""

import io
import mailbox
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from email import message_from_bytes
from email.errors import MessageError
from email.header import decode_header
from email.message import Message
from pathlib import Path
from typing import cast

from imrag.errors import DataError, first_line
from imrag.formats.blocks import Block, Document, paragraphs
from imrag.formats.limits import NESTING, too_deep
from imrag.formats.markup import from_html
from imrag.formats.secrets import check_blocks
from imrag.formats.text import declared_in_html, decode
from imrag.runtime import progress

_FIELDS = ("From", "To", "Cc", "Date")


def from_mail(file: Path) -> Document:
    return _read(str(file), file.read_bytes().removeprefix(b"\xef\xbb\xbf"))


def from_mailbox(file: Path) -> Document:
    """Each message is a section, under its subject."""
    blocks: list[Block] = []
    with closing(mailbox.mbox(file, create=False)) as box:
        for number, key in enumerate(box.iterkeys(), 1):
            try:
                message = _read(name := f"{file}, message {number}", box.get_bytes(key))
                check_blocks(name, message.blocks)
            except DataError as error:
                progress.warn(f"skipped {error}")
            else:
                blocks += (
                    replace(b, section=", ".join(filter(None, [message.title, b.section]))) for b in message.blocks
                )
    return Document(blocks=blocks)


def _read(name: str, content: bytes) -> Document:
    try:
        # The newer policies parse addresses, which is slow and fails on odd ones.
        message = message_from_bytes(content)
        subject, *fields = (_field(name, message, key) for key in ("Subject", *_FIELDS))
        if not subject and not any(fields):
            raise DataError(f"{name}: not an e-mail message: it has no sender, date or subject")
        unread: list[str] = []
        blocks = [_heading(fields, _FIELDS), *_body(name, message, unread, 0)]
    except RecursionError as error:
        raise too_deep(name) from error
    except (MessageError, LookupError, ValueError) as error:
        raise DataError(f"{name}: the message is damaged: {first_line(error)}") from error
    if unread:
        progress.warn(f"{name}: attachments are not read; save them beside it to index them: {', '.join(unread)}")
    return Document(title=subject or None, blocks=[block for block in blocks if block.text])


def _heading(fields: Sequence[str], keys: Sequence[str]) -> Block:
    cells = tuple(f"{key}: {field}" for key, field in zip(keys, fields, strict=True) if field)
    return Block(text="; ".join(cells), cells=cells)


def _body(name: str, part: Message, unread: list[str], depth: int) -> Iterator[Block]:
    if depth > NESTING:
        raise too_deep(name)
    kind, is_attached = part.get_content_type(), part.get_content_disposition() == "attachment"
    if part.is_multipart():
        inner = cast(list[Message], part.get_payload())
        if kind == "multipart/alternative":
            # The last form is the richest, and the plain one is often only a notice.
            forms = (
                one for one in reversed(inner) if one.is_multipart() or one.get_content_subtype() in ("html", "plain")
            )
            yield from next(filter(None, (list(_body(name, one, unread, depth + 1)) for one in forms)), [])
            return
        for one in inner:
            if kind.startswith("message/"):
                yield _heading([_field(name, one, key) for key in (*_FIELDS, "Subject")], (*_FIELDS, "Subject"))
            yield from _body(name, one, unread, depth + 1)
    elif not is_attached and (kind in ("text/plain", "text/html") or kind.startswith("multipart/")):
        yield from _text(name, part)
    elif is_attached or not (kind.startswith("image/") or kind.endswith("-signature")):
        unread.append(part.get_filename() or kind)


def _text(name: str, part: Message) -> list[Block]:
    content, declared = cast(bytes, part.get_payload(decode=True)), _charset(part)
    if part.get_content_subtype() == "html":
        page = from_html(decode(name, io.BytesIO(content), declared or declared_in_html(content[:4096])))
        return [Block(text=page.title), *page.blocks] if page.title else page.blocks
    text = decode(name, io.BytesIO(content), declared)
    lines = (line.lstrip("> ") if line.startswith(">") else line for line in text.splitlines())
    text = "\n".join(lines)
    if str(part.get_param("delsp")).lower() == "yes":
        # The sender has added a space to each line that it broke, even within a word.
        text = text.replace(" \n", "")
    return [Block(text=one) for one in paragraphs(text)]


def _charset(part: Message) -> str:
    """Programs write us-ascii where they do not know."""
    return part.get_content_charset("").replace("us-ascii", "")


def _field(name: str, message: Message, key: str) -> str:
    words = []
    for value in message.get_all(key, []):
        for word, label in decode_header(" ".join(value.split()) if isinstance(value, str) else value):
            declared = _charset(message) if label == "unknown-8bit" else label or ""
            words.append(word if isinstance(word, str) else decode(f"{name}, {key}", io.BytesIO(word), declared))
        words.append(" ")
    return " ".join("".join(words).split())
