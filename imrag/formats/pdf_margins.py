"""Removes a PDF's running headers, running footers and page numbers."""

import re
from collections import Counter
from collections.abc import Hashable

from imrag.formats.pdf_layout import Run

_PAGE_NUMBER = re.compile(r"(?:page |- ?)?(\d{1,4})(?: ?(?:of|/) ?\d+| ?-)?", re.IGNORECASE)
_COUNTED = re.compile(r"\b(page|p\.|seite|página|pagina)|\||^\W*\d+\W*$", re.IGNORECASE)
_MAX_LINES = 3
_MARGIN = 0.18
"""Of the page's height. LaTeX prints a page's number a sixth of the way up."""
_GAP = 1.8
"""A margin is further than this from the body, in font sizes."""

Line = list[Run]


def without_margins(pages: list[list[Run]], extents: list[list[float]]) -> list[list[Run]]:
    """A running line stands apart at the top or bottom, and recurs on most pages that have a line at its height.

    `extents` has the heights of each page's lower and upper edge.
    """
    sizes = Counter[int]()
    for run in (run for runs in pages for run in runs):
        sizes[round(run.size)] += len(run.text)
    body_size = sizes.most_common(1)[0][0]
    lines = [_lines(runs) for runs in pages]
    outer = {
        id(line[0]) for page, extent in zip(lines, extents, strict=True) for line in page if _is_outer(line, *extent)
    }
    edges = [
        [(line, _keys(line, number, body_size)) for line in edge if id(line[0]) in outer]
        for number, page in enumerate(lines, 1)
        for edge in (_edge(page), _edge(page[::-1]))
    ]
    counts = Counter(key for both in zip(edges[::2], edges[1::2], strict=True) for key in _all_keys(*both))
    recurring = {id(line): line for edge in edges for line, keys in edge if any(counts[key] > 1 for key in keys)}
    heights = Counter(round(line[0].y) for page in lines for line in page)
    recurring_heights = Counter(round(line[0].y) for line in recurring.values())
    dropped: set[int] = set()
    for edge in edges:
        for line, _ in edge:
            height = round(line[0].y)
            # Small print at that height runs too, such as the name of a section that is one page long.
            may_run = id(line) in recurring or line[0].size < body_size - 0.5
            if not may_run or 2 * recurring_heights[height] < heights[height]:
                break
            dropped.update(map(id, line))
    for number, page in enumerate(lines, 1):
        for first, *others in page[:1] + page[-1:]:
            # A number that is too large to be the page's is part of the text.
            if (
                id(first) in outer
                and not others
                and (found := _PAGE_NUMBER.fullmatch(first.text))
                and int(found[1]) <= number
            ):
                dropped.add(id(first))
    kept = [[run for run in runs if id(run) not in dropped] for runs in pages]
    return kept if any(kept) else pages


def _is_outer(line: Line, bottom: float, top: float) -> bool:
    return min(line[0].y - bottom, top - line[0].y) < _MARGIN * (top - bottom)


def _lines(runs: list[Run]) -> list[Line]:
    lines: list[Line] = []
    for run in sorted(runs, key=lambda run: -run.y):
        if not lines or lines[-1][0].y - run.y > run.size / 2:
            lines.append([])
        lines[-1].append(run)
    return lines


def _edge(lines: list[Line]) -> list[Line]:
    """Returns the first lines, up to the last wide gap among them. A table's repeated header is not among them."""
    count = 0
    for number, (line, following) in enumerate(zip(lines[:_MAX_LINES], [*lines[1:], []], strict=False), 1):
        gap = abs(line[0].y - following[0].y) / line[0].size if following else 10 * _GAP
        if len(line) == len(following) > 1 and gap < 2 * _GAP:
            break
        if gap > _GAP:
            count = number
    return lines[:count]


def _keys(line: Line, page: int, body_size: int) -> set[Hashable]:
    """Two pages share a key if the line is the same on both, or holds a number that counts the pages."""
    height = round(line[0].y)
    keys: set[Hashable] = {(height, *sorted(run.text for run in line))}
    for run in line:
        # "Chapter 2" and "Invoice 1002" count along with the pages too.
        if run.size <= body_size + 2:
            for number in re.finditer(r"\b\d{1,5}\b", run.text):
                at_end = not re.search(r"\w", run.text[: number.start()]) or number.end() == len(run.text)
                is_small = run.size < body_size - 0.5 or len(run.text.split()) > 3
                if _COUNTED.search(run.text) or (at_end and is_small and int(number[0]) <= page):
                    keys.add((height, re.sub(r"\d+", "", run.text), int(number[0]) - page))
    return keys


def _all_keys(*edges: list[tuple[Line, set[Hashable]]]) -> set[Hashable]:
    return {key for edge in edges for _, keys in edge for key in keys}
