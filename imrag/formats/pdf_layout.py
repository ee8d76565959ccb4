"""Puts a page's runs in reading order. It trusts the order of drawing, except where runs stand side by side."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from statistics import median

from imrag.formats.tables import column_names, is_number, may_be_header

_MARKER = re.compile(r"[^\w\s]|o|\(?\w{1,2}[.)]|\[\d+\]")
_MONOSPACED = re.compile(rb"mono|courier|consol|menlo|tt\d|zi4", re.IGNORECASE)
_CELL_LINES = 12
_ROW_GAP = 3.6
"""Rows of one table are at most this far apart, in font sizes."""


@dataclass(slots=True, eq=False)
class Run:
    """Words on one line, with no wide gap between them. `y` is the baseline, and grows up the page."""

    text: str
    left: float
    right: float
    y: float
    size: float
    font: bytes


@dataclass(frozen=True)
class TableRow:
    cells: list[list[str]]
    """Each cell holds its lines."""
    names: list[str]


Cell = list[Run]
Row = list[Cell]
Column = tuple[float, float]


def reading_order(pages: list[list[Run]]) -> list[list[Run | TableRow]]:
    """Returns each page's lines and table rows."""
    tables = _Tables()
    return [[item for group in _groups(_rows(_by_row(runs))) for item in _read(group, tables)] for runs in pages]


def _by_row(runs: list[Run]) -> list[Run]:
    """Reorders a table that was drawn column by column: stacks of short entries on the same baselines."""
    ordered: list[Run] = []
    stacks = [[run] for run in runs[:1]]
    for before, run in pairwise(runs):
        if run.y > before.y - run.size / 2:
            stacks.append([])
        stacks[-1].append(run)
    for stack in stacks:
        start = len(ordered)
        while (
            len(stack) > 2
            and start
            and ordered[start - 1].y < stack[0].y + 1
            and ordered[start - 1].right < stack[0].left
        ):
            start -= 1
        beside = ordered[start:]
        baselines = {round(run.y) for run in beside}
        entries = [run for run in stack if round(run.y) in baselines]
        ordered += stack
        if len(entries) > max(2, 0.7 * len(baselines)) and all(map(_are_entries, (entries, beside))):
            ordered[start:] = sorted(ordered[start:], key=lambda run: (-round(run.y), run.left))
    return ordered


def _are_entries(runs: list[Run]) -> bool:
    return median(len(run.text) for run in runs) < 20 and 4 * sum(run.text[0].islower() for run in runs) < len(runs)


def _rows(runs: list[Run]) -> list[Row]:
    """A line of prose is a row of one cell. A table may be drawn line by line, or cell by cell."""
    rows = [[[run]] for run in runs[:1]]
    for before, run in pairwise(runs):
        row, rise = rows[-1], (run.y - before.y) / run.size
        last = row[-1][-1]
        if len(row) == 1 and abs(rise) < 0.5 and 0 < run.left - last.right < 3 * run.size and _is_marker(last, run):
            row[-1][-1] = replace(run, text=f"{last.text} {run.text}", left=last.left)
        elif run.left > last.right - 1 and rise > -1 and (count := _lines_beside(rows, run)):
            rows[-count:] = [[[one[0][0] for one in rows[-count:]], [run]] if count > 1 else [*row, [run]]]
        elif len(row) > 1 and -1.7 < rise < -0.5 and _right(row[-2]) < run.left < last.right:
            row[-1].append(run)
        else:
            rows.append([[run]])
    return [[[line] for line in _as_lines([row])] if _is_justified(row) else row for row in rows]


def _is_justified(row: Row) -> bool:
    """A loose line of justified prose has even gaps between single words."""
    if len(row) < 3:
        return False
    runs = [run for cell in row for run in cell]
    if len(runs) > len(row) or max(abs(run.y - runs[0].y) for run in runs) >= runs[0].size / 2:
        return False
    widths = [end - start for start, end in _gaps(row)]
    is_even = median(widths) < min(2 * runs[0].size, 1.15 * min(widths))
    return is_even and 2 * sum(run.text[0].islower() for run in runs) >= len(runs)


def _is_marker(marker: Run, item: Run) -> bool:
    return _MARKER.fullmatch(marker.text) is not None and not is_number(item.text)


def _lines_beside(rows: list[Row], run: Run) -> int:
    """Counts the last rows that form the cell to the left of a run. It is 0 if the run starts a column of the page."""
    if len(rows[-1]) > 1:
        return int(run.y - max(cell[0].y for cell in rows[-1]) < run.size * _CELL_LINES / 2)
    bottom = rows[-1][0][0]
    # A cell may be centred on the height of its row.
    top, count = run.y + (run.y - bottom.y) + run.size / 2, 1
    while count < len(rows) and len(above := rows[-count - 1]) == 1:
        line, below = above[0][0], rows[-count][0][0]
        if line.y > top or line.right > run.left or not 0 < line.y - below.y < 2.2 * line.size:
            break
        if (count := count + 1) > _CELL_LINES:
            return 0
    return count if rows[-count][0][0].y > run.y - 1.5 * run.size or len(rows[-1][0][0].text) < 25 else 0


def _left(cell: Cell) -> float:
    return min(run.left for run in cell)


def _right(cell: Cell) -> float:
    return max(run.right for run in cell)


def _gaps(row: Row) -> list[Column]:
    return [(_right(cell), _left(following)) for cell, following in pairwise(row)]


def _groups(rows: list[Row]) -> Iterator[list[Row]]:
    """Yields runs of rows that share a gap, and each other row alone."""
    group: list[Row] = []
    gaps: list[Column] = []
    for row in rows:
        first = row[0][0]
        if gaps and -1 < (min(cell[-1].y for cell in group[-1]) - first.y) / first.size < _ROW_GAP:
            if len(row) > 1:
                fits = any(min(b, d) - max(a, c) > 2 for a, b in gaps for c, d in _gaps(row))
                fits &= len(group) < 3 or len(row) <= 2 * max(map(len, group[:3]))
            else:
                fits = any(first.right < end - 2 or first.left > start + 2 for start, end in gaps[:1])
            if fits:
                group.append(row)
                gaps = _gaps(row) or gaps
                continue
        if group:
            yield group
        group, gaps = [row], _gaps(row)
    if group:
        yield group


def _columns(rows: list[Row]) -> list[Column]:
    columns: list[Column] = []
    for left, right in sorted((_left(cell), _right(cell)) for row in rows for cell in row):
        if columns and left < columns[-1][1] + 2:
            left, right = columns[-1][0], max(right, columns.pop()[1])
        columns.append((left, right))
    return columns


def _nearest(left: float, right: float, columns: list[Column]) -> int:
    return max(range(len(columns)), key=lambda n: min(right, columns[n][1]) - max(left, columns[n][0]))


def _placed(row: Row, columns: list[Column]) -> list[Cell]:
    if len(row) == len(columns):
        return row
    cells: list[Cell] = [[] for _ in columns]
    for cell in row:
        cells[_nearest(_left(cell), _right(cell), columns)] += cell
    return cells


def _texts(row: Row) -> list[str]:
    return [" ".join(run.text for run in cell) for cell in row]


def _as_lines(rows: list[Row]) -> Iterator[Run]:
    for row in rows:
        line, *others = (run for cell in row for run in cell)
        for run in others:
            if abs(run.y - line.y) < line.size / 2:
                line = replace(line, text=f"{line.text} {run.text}", right=run.right)
            else:
                yield line
                line = run
        yield line


def _is_prose(column: list[Cell]) -> bool:
    """Lines of prose hold several words, and often begin in the middle of a sentence."""
    lines = [cell[0].text for cell in column if cell]
    if len(lines) < 2 or median(len(line) for line in lines) < 20:
        return False
    goes_on = sum(line[0].islower() or not line[0].isascii() for line in lines[1:])
    return 3 * goes_on >= len(lines) - 1 and (median(len(line.split()) for line in lines) > 3 or not lines[0].isascii())


def _read(group: list[Row], tables: "_Tables") -> Iterator[Run | TableRow]:
    if len(group) == len(group[0]) == 1:
        yield from group[0][0]
        return
    if sum(len(row) > 1 for row in group) > 1 and len(columns := _columns(group)) > 1:
        by_column = [list(column) for column in zip(*(_placed(row, columns) for row in group), strict=True)]
        gutter = min(end - start for (_, start), (end, _) in pairwise(columns)) / group[0][0][0].size
        if gutter > (0.7 if len(group) > 3 else 1.2) and all(map(_is_prose, by_column)):
            yield from _as_lines([[cell] for column in by_column for cell in column if cell])
            return
    for is_table, rows in groupby(_with_wrapped_cells(group), key=lambda row: len(row) > 1):
        yield from (tables.read if is_table else _as_lines)(list(rows))


def _with_wrapped_cells(group: list[Row]) -> list[Row]:
    """Where a table is drawn line by line, the rest of a long cell comes as a row with fewer cells."""
    rows: list[Row] = []
    widths = Counter(map(len, group))
    for row in group:
        first, above = row[0][0], rows[-1] if rows else []
        is_part = len(row) < len(above) and widths[len(above)] > 1
        if is_part and min(cell[-1].y for cell in above) - first.y < 1.45 * first.size:
            columns = [(_left(cell), _right(cell)) for cell in above]
            places = [_nearest(_left(cell), _right(cell), columns) for cell in row]
            if first.text[0].islower() or (len(row) == 1 and places[0] and not is_number(first.text)):
                rows[-1] = [list(cell) for cell in above]
                for place, cell in zip(places, row, strict=True):
                    rows[-1][place] += cell
                continue
        rows.append(row)
    return rows


class _Tables:
    """Remembers the last table's header, since a table may go on after a heading or on the next page."""

    def __init__(self) -> None:
        self._names: list[str] = []
        self._columns: list[Column] = []
        self._header_font = b""

    def read(self, rows: list[Row]) -> Iterator[Run | TableRow]:
        # The top row may span columns.
        columns = _columns(rows[1:] if len(rows) > 1 and len(rows[0]) <= max(map(len, rows[1:])) else rows)
        first, texts = rows[0][0][0], _texts(rows[0])
        goes_on = len(columns) == len(self._columns) and all(
            a < d and c < b for (a, b), (c, d) in zip(columns, self._columns, strict=True)
        )
        goes_on &= not may_be_header(texts) or self._header_font not in (b"", first.font)
        is_wide = all(end - start > 1.5 * first.size for (_, start), (end, _) in pairwise(columns))
        is_code = all(_MONOSPACED.search(cell[0].font) for cell in rows[0]) and not is_wide
        if is_code or len(columns) < 2 or not (goes_on or len(rows) > 2 or (len(rows) == 2 and is_wide)):
            yield from _as_lines(rows)
            return
        grid = [_placed(row, columns) for row in rows]
        if not goes_on:
            header = self._header(rows, [_texts(row) for row in grid], columns)
            self._names, self._columns, grid = column_names(header), columns if header else [], grid[len(header) :]
            self._header_font = first.font if first.font != rows[-1][0][0].font else b""
        for row in grid:
            yield TableRow([[run.text for run in cell] for cell in row], self._names)

    @staticmethod
    def _header(rows: list[Row], texts: list[list[str]], columns: list[Column]) -> list[list[str]]:
        upper, lower = texts[:2]
        if len(rows[0]) < len(columns) and len(rows) > 2 and may_be_header(lower) and not (upper[0] and lower[0]):
            spans = [(_left(cell), _right(cell)) for cell in rows[0]]
            # A name at the left edge of its columns covers those after it. A centred one covers the nearest.
            flush = all(any(abs(left - start) < 2 for start, _ in columns) for left, _ in spans)
            names = _texts(rows[0])
            for place, column in enumerate(columns[1:], 1):
                upper[place] = upper[place] or (upper[place - 1] if flush else names[_nearest(*column, spans)])
            return [upper, lower]
        # Two columns in one font may be labels and their values.
        stands_out = rows[0][-1][0].font != rows[-1][-1][0].font or all(is_number(row[-1]) for row in texts[1:])
        return [upper] if may_be_header(upper) and (len(columns) > 2 or stands_out) else []
