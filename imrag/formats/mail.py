"""Reads e-mail: who wrote to whom and when, and the body."""

import mailbox
from contextlib import closing
from dataclasses import replace
from email import message_from_bytes, policy
from email.errors import MessageError
from pathlib import Path

from imrag.errors import DataError, first_line
from imrag.formats.blocks import Block, Document, paragraphs
from imrag.formats.markup import from_html
from imrag.formats.tables import labelled
from imrag.runtime import progress

_FIELDS = ("From", "To", "Cc", "Date")


def from_mail(file: Path) -> Document:
    return _message(file, file.read_bytes().removeprefix(b"\xef\xbb\xbf"))


def from_mailbox(file: Path) -> Document:
    """Each message is a section, under its subject."""
    with closing(mailbox.mbox(file, create=False)) as box:
        messages = [_message(file, box.get_bytes(key)) for key in box.iterkeys()]
    return Document(blocks=[replace(b, section=message.title or "") for message in messages for b in message.blocks])


def _message(file: Path, content: bytes) -> Document:
    try:
        message = message_from_bytes(content, policy=policy.default)
        subject, *fields = (_mended(str(message.get(name, ""))) for name in ("Subject", *_FIELDS))
        if not subject and not any(fields):
            raise DataError(f"{file}: not an e-mail message: it has no sender, date or subject")
        blocks = [labelled(fields, _FIELDS)] if any(fields) else []
        # The HTML form has the tables, and the plain one is often only a notice.
        if body := message.get_body(("html", "plain")):
            declared = body.get_content_charset("us-ascii")
            text = body.get_content() if declared != "us-ascii" else _decoded(body.get_payload(decode=True))
            is_html = body.get_content_subtype() == "html"
            blocks += from_html(text).blocks if is_html else [Block(text=one) for one in paragraphs(_unquoted(text))]
        attached = [part.get_filename() or "a message" for part in message.walk() if part.is_attachment()]
    except (MessageError, LookupError, ValueError) as error:
        raise DataError(f"{file}: the message is damaged: {first_line(error)}") from error
    if attached:
        progress.warn(f"{file}: attachments are not read; save them beside it to index them: {', '.join(attached)}")
    return Document(title=subject or None, blocks=blocks)


def _decoded(content: object) -> str:
    """Text that names no encoding is UTF-8 or else Windows-1252, as in any other file."""
    assert isinstance(content, bytes)
    try:
        return content.decode()
    except UnicodeError:
        return content.decode("cp1252")


def _mended(field: str) -> str:
    return " ".join(_decoded(field.encode(errors="surrogateescape")).split())


def _unquoted(text: str) -> str:
    return "\n".join(line.lstrip("> ") if line.startswith(">") else line for line in text.splitlines())
