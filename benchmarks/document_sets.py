"""Writes the three collections of the documents benchmark. Each has a part to tune on, and another for the test."""

import gzip
import subprocess
import tempfile
from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, distribution
from itertools import groupby
from pathlib import Path

import docx
import pptx
import xlsxwriter
import yaml
from markdown_it import MarkdownIt

from imrag.errors import RunError
from imrag.runtime.files import write_text

DATA = Path(__file__).parent / "data"

# `make setup` installs them all, in the versions of constraints.txt.
_READMES = {
    "tune": """
absl-py aiohappyeyeballs aiohttp aiosignal anyio attrs boto3 botocore cachetools certifi cffi click cloudpickle
contourpy cryptography dill distlib execnet gguf gitdb greenlet grimp h11 hf-xet httpx hypothesis import-linter Jinja2
jmespath joblib jsonschema lxml MarkupSafe mdurl msgpack multidict mypy omegaconf platformdirs playwright pluggy
pycparser Pygments PyStemmer pytest python-docx referencing requests s3transfer safetensors shellingham smmap sniffio
starlette submitit truststore urllib3 uvicorn Werkzeug
""",
    "test": """
GitPython accelerate annotated-types bm25s charset-normalizer datasets distro faiss-cpu fastapi fpdf2 fsspec idna
markdown-it-py matplotlib mpmath multiprocess narwhals networkx numpy pandas pathspec peft pillow psutil pyspellchecker
python-dateutil rank-bm25 rich ruff scikit-learn scipy sortedcontainers sqlparse sympy tqdm typer wrapt xxhash
""",
}
# The questions were written for the versions in Debian 12.
_PDFS = {
    "tune": {"debian-faq": "debian-faq.en.pdf.gz", "maint-guide": "maint-guide.en.pdf"},
    "test": {"debian-history": "project-history.en.pdf", "debian-policy": "fhs-3.0.pdf.gz"},
}


def technical(part: str, folder: Path) -> None:
    """Every fourth README is plain text under its package's metadata, and half of those in Markdown become HTML."""
    for number, name in enumerate(_READMES[part].split()):
        try:
            whole = distribution(name).read_text("METADATA") or ""
        except PackageNotFoundError as error:
            raise RunError(f"{name} is not installed; run this in the environment of `make setup`") from error
        head, _, body = whole.partition("\n\n")
        if number % 4 == 0:
            write_text(folder / f"{name}.txt", whole)
        elif "text/markdown" not in head:
            write_text(folder / f"{name}.rst", body)
        elif number % 2:
            write_text(folder / f"{name}.md", body)
        else:
            write_text(folder / f"{name}.html", MarkdownIt().render(body))


def pdf(part: str, folder: Path) -> None:
    """Downloads manuals of 27 to 73 pages with apt-get, and installs nothing."""
    with tempfile.TemporaryDirectory() as scratch:
        script = f"apt-get download {' '.join(_PDFS[part])} && for deb in *.deb; do dpkg-deb -x $deb .; done"
        if subprocess.run(["sh", "-c", script], cwd=scratch, capture_output=True).returncode:
            raise RunError("the PDFs come from Debian's packages, and apt-get could not download them")
        for name in _PDFS[part].values():
            content = next(Path(scratch).rglob(name)).read_bytes()
            (folder / name.removesuffix(".gz")).write_bytes(gzip.decompress(content) if ".gz" in name else content)


def office(part: str, folder: Path) -> None:
    writers = {".docx": _word, ".xlsx": _excel, ".pptx": _slides}
    for name, text in yaml.safe_load((DATA / "office.yaml").read_text("utf-8"))[part].items():
        writers.get(Path(name).suffix, write_text)(folder / name, text)


def _sections(text: str) -> Iterator[tuple[str, list[str]]]:
    for section in text.split("# ")[1:]:
        heading, *lines = section.splitlines()
        yield heading, lines


def _word(path: Path, text: str) -> None:
    document = docx.Document()
    for heading, lines in _sections(text):
        document.add_heading(heading)
        for is_table, group in groupby(lines, key=lambda line: "|" in line):
            if not is_table:
                document.add_paragraph(" ".join(group))
                continue
            rows = [line.split("|") for line in group]
            for row, values in zip(document.add_table(len(rows), len(rows[0])).rows, rows, strict=True):
                for cell, value in zip(row.cells, values, strict=True):
                    cell.text = value
    document.save(str(path))


def _excel(path: Path, text: str) -> None:
    with xlsxwriter.Workbook(path, {"strings_to_numbers": True}) as workbook:
        for name, lines in _sections(text):
            sheet = workbook.add_worksheet(name)
            for number, line in enumerate(lines):
                sheet.write_row(number, 0, line.split("|"))


def _slides(path: Path, text: str) -> None:
    deck = pptx.Presentation()
    for title, lines in _sections(text):
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text, slide.placeholders[1].text = title, "\n".join(lines)
    deck.save(str(path))


COLLECTIONS = {"technical": technical, "office": office, "pdf": pdf}
