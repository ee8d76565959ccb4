"""A small file that would give a vast text or tree is refused with its limit."""

import gzip
import zlib

import pytest

from documents import sentences, workbook, zipped
from imrag.errors import DataError

LONG, GROWS = "Slate and salt. " * 2000, "grows past the limit"
FILES = {
    "nested.html": (lambda: "<table><tr><th>A<th>B<th>C<tr><td colspan=2>" * 40 + "x" + "<td>y</table>" * 40, GROWS),
    "span.html": (lambda: f"<table><tr><td rowspan=900 colspan=900>{LONG}<td>x" + "<tr><td>y" * 900, GROWS),
    "header.csv": (lambda: f"{LONG},b\n" + "1,2\n" * 5000, GROWS),
    "pictures.md": (lambda: f"[a]: {'x' * 30_000}\n\n" + "![a] " * 1000, GROWS),
    "deep.md": (lambda: ">" * 500 + " Text", "the limit is 64 levels"),
    "shared.xlsx": (lambda: workbook('<row><c t="s"><v>0</v></c></row>' * 5000, "", f"<si><t>{LONG}</t></si>"), GROWS),
    "deep.xlsx": (lambda: workbook("<a>" * 500 + "</a>" * 500), "the limit is 64 levels"),
    "tags.docx": (lambda: zipped({"word/document.xml": "<a/>" * 400_000}), r"limit of 3..,... XML tags"),
    "bytes.docx": (lambda: zipped({"word/document.xml": " " * 48_000_001}), "limit of 48,000,000 bytes"),
    "stream.pdf": (
        lambda: b"%PDF-1.7 1 0 obj stream\n" + zlib.compress(b" " * 9_000_000) + b"endstream",
        "limit of 8,0",
    ),
    "rows.jsonl.gz": (lambda: gzip.compress(f'{{"text": "{"x" * 500}"}}\n'.encode() * 20_000), GROWS),
}


@pytest.mark.parametrize("name", FILES)
def test_a_limit_is_named(name, tmp_path):
    content, message = FILES[name]
    with pytest.raises(DataError, match=f"{name}: .*{message}"):
        sentences(tmp_path / name, content())
