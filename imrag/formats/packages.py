"""Unpacks the XML of an Office document, within limits."""

import io
import re
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from lxml import etree

from imrag.errors import DataError
from imrag.formats.limits import NODE_ALLOWANCE, NODE_GROWTH

Parts = dict[str, bytes]

_UNUSED = re.compile(r"(^|/)(media|embeddings|Pictures|fonts|pivotCache|externalLinks)/|calcChain|\.bin$")


def unpacked(file: Path, *, most_bytes: int, most_nodes: int) -> Parts:
    with zipfile.ZipFile(file) as archive:
        members = [member for member in archive.infolist() if not _UNUSED.search(member.filename)]
        if sum(member.file_size for member in members) > most_bytes:
            raise DataError(f"{file}: unpacks to more than the limit of {most_bytes:,} bytes")
        parts = {}
        for member in members:
            with archive.open(member) as stream:
                # `archive.read` would unpack all of a member that understates its size.
                parts[member.filename] = stream.read(member.file_size)
    check_nodes(file, parts.values(), most_nodes)
    if any(b"<!ENTITY" in part for part in parts.values()):
        raise ValueError("it defines XML entities")
    return parts


def check_nodes(file: Path, parts: Iterable[bytes], most: int) -> None:
    """A parser's time and memory grow with the tags and attributes, which are quick to count beforehand."""
    most = min(most, NODE_ALLOWANCE + NODE_GROWTH * file.stat().st_size)
    if sum(part.count(b"<") + part.count(b"=") for part in parts) > most:
        raise DataError(f"{file}: has more than the limit of {most:,} XML tags and attributes for its size")


def tree(content: bytes) -> Any:
    return etree.fromstring(content or b"<empty/>", etree.XMLParser(resolve_entities=False, remove_comments=True))


def attribute(element: Any, name: str, default: str = "") -> str:
    """Namespaces differ between the dialects of a format, so they are ignored."""
    values = () if element is None else element.items()
    return next((str(value) for key, value in values if key.rpartition("}")[2] == name), default)


def packed(parts: Parts) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return content.getvalue()
