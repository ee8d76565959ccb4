"""Finds the pictures in a file, with their captions. It reads that one file, and never follows an address."""

import base64
import io
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pypdfium2
import pypdfium2.raw as pdfium

from imrag.errors import DataError, first_line
from imrag.formats.pdf import opened as opened_pdf
from imrag.runtime import progress
from imrag.runtime.extras import require

SUFFIXES = frozenset([".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff"])
# Pillow knows many more, and would hand some of them to other programs.
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")
_MAX_PIXELS = 80_000_000
_SHORTEST_SIDE, _LONGEST_SIDE = 48, 1536
_INLINE = re.compile(r"data:image/(?!svg)[^,]*;base64,", re.IGNORECASE)
_CAPTION = re.compile(r"^ *(fig\.|figure|chart|diagram|exhibit|photo|plate) .*", re.IGNORECASE | re.MULTILINE | re.S)
_CAPTION_POINTS = 40


@dataclass(frozen=True, kw_only=True)
class Picture:
    jpeg: bytes | None = None
    address: str | None = None
    """A page gives this in place of a picture that it does not hold itself."""
    caption: str = ""
    page: int | None = None


def opened(content: bytes | Path) -> Any:
    source = content if isinstance(content, Path) else io.BytesIO(content)
    return require("PIL.Image", extra="pictures").open(source, formats=_FORMATS)


def from_picture(file: Path) -> list[Picture]:
    if (jpeg := _jpeg(str(file), opened, file)) is None:
        raise DataError(f"{file}: a side is under {_SHORTEST_SIDE} pixels, as an icon's is")
    return [Picture(jpeg=jpeg)]


def _jpeg(location: str, load: Callable[[Any], Any], source: Any) -> bytes | None:
    """Returns the picture upright, on white, and of a bounded size. An icon gives None."""
    pillow, operations = (require(f"PIL.{name}", extra="pictures") for name in ("Image", "ImageOps"))
    try:
        with warnings.catch_warnings(action="ignore"), load(source) as stored:
            _check_size(*stored.size)
            if min(stored.size) < _SHORTEST_SIDE:
                return None
            # Each later step makes a copy, so a vast picture is first thinned out.
            stored.thumbnail((3 * _LONGEST_SIDE, 3 * _LONGEST_SIDE), pillow.Resampling.NEAREST)
            image = operations.exif_transpose(stored)
            # Pillow would clip 16 bits to 8, which leaves white.
            image = (image.point(lambda level: level / 256) if image.mode == "I;16" else image).convert("RGBA")
        image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        flat, content = pillow.alpha_composite(pillow.new("RGBA", image.size, "white"), image), io.BytesIO()
        flat.convert("RGB").save(content, "JPEG", quality=90)
    except pillow.UnidentifiedImageError as error:
        raise DataError(f"{location}: not a picture in one of {', '.join(_FORMATS)}") from error
    except Exception as error:  # Pillow's decoders and PDFium share no base class
        raise DataError(f"{location}: the picture cannot be read: {first_line(error)}") from error
    return content.getvalue()


def _check_size(width: int, height: int) -> None:
    if width * height > _MAX_PIXELS:
        raise ValueError(f"it has {width * height:,} pixels, and the limit is {_MAX_PIXELS:,}")


def _or_skipped(location: str, load: Callable[[Any], Any], source: Any) -> bytes | None:
    try:
        return _jpeg(location, load, source)
    except DataError as error:
        progress.warn(f"skipped {error}")
        return None


def in_pdf(file: Path) -> Iterator[Picture]:
    # The reader of its text says what is wrong with a damaged PDF.
    with suppress(pypdfium2.PdfiumError), closing(opened_pdf(file)) as pdf:
        for number, page in enumerate(pdf, 1):
            with closing(page):
                text = page.get_textpage()
                for image in page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE]):
                    bottom = image.get_bounds()[1]
                    caption = _CAPTION.search(text.get_text_bounded(bottom=bottom - _CAPTION_POINTS, top=bottom))
                    if jpeg := _or_skipped(f"{file}, page {number}", _rendered, image):
                        yield Picture(jpeg=jpeg, caption=caption[0] if caption else "", page=number)


def _rendered(image: pypdfium2.PdfImage) -> Any:
    _check_size(*image.get_px_size())
    # This fails on damaged data, which would be rendered as a blank.
    image.get_bitmap()
    return image.get_bitmap(render=True).to_pil().rotate(-image.page.get_rotation(), expand=True)


class _Images(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[tuple[str, str, list[str]]] = []
        """Each has its address, its alt text, and the pieces of its figure's caption, which may come after it."""
        self._caption: list[str] = []
        self._in_figure = self._in_caption = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = dict(attrs)
        if tag == "figure":
            self._caption, self._in_figure = [], True
        elif tag == "figcaption":
            self._in_caption = self._in_figure
        elif tag == "img" and (address := values.get("src")):
            self.found.append((address.strip(), values.get("alt") or "", self._caption if self._in_figure else []))

    def handle_endtag(self, tag: str) -> None:
        self._in_figure &= tag != "figure"
        self._in_caption &= tag not in ("figure", "figcaption")

    def handle_data(self, data: str) -> None:
        if self._in_caption:
            self._caption.append(data)


def in_html(file: Path, html: str) -> Iterator[Picture]:
    parser = _Images()
    parser.feed(html)
    for number, (address, alt, pieces) in enumerate(parser.found, 1):
        caption = " ".join(dict.fromkeys([alt.strip(), "".join(pieces).strip()]))
        if not (inline := _INLINE.match(address)):
            yield Picture(address=address[:500], caption=caption)
        elif jpeg := _or_skipped(f"{file}, picture {number}", _decoded, address[inline.end() :]):
            yield Picture(jpeg=jpeg, caption=caption)


def _decoded(text: str) -> Any:
    return opened(base64.b64decode(unquote(text) + "=="))
