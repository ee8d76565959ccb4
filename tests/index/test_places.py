"""The line or the sheet of a cited sentence."""

import pytest
import xlsxwriter

from imrag.data.documents import parse
from imrag.index.places import lines_of, sheet_of


def lines(file, source=None):
    passages = parse(file, 600).passages(file.name)
    return [line for p in passages for line in lines_of(p, range(len(p.sentences)), source or file.parent)]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.txt", "Otters swim in the cold and\r\nclear river. They eat fish.\r\n\r\nÉcrevisses too.\r\n", [1, 2, 4]),
        (
            "a.md",
            "---\ntitle: Otters\n---\n# Diet\n\nSee [the _list_](http://a.b/c) here.\n\n- `fish` &amp; frogs",
            [6, 8],
        ),
        ("a.md", "| Port | In |\n|---|---|\n| Hull | 1 |\n| Hull | 12 |\n", [3, 4]),
        ("a.html", '<h1>Otters</h1>\n<p>They <a\nhref="x">swim</a> well.</p>\n<p>They&nbsp;dive.</p>', [2, 4]),
        ("a.md", "Steps\n\n1. Moor it.\n1. Lock it.\n", [1, 3, 4]),
        ("a.csv", "Port;In\nHull;1\n\nLeith;2\n", [2, 4]),
        ("a.txt", "Otters.\n\nFixed a bug.\n\nHerons.\n\nFixed a bug.", [1, 3, 5, 7]),
        ("a.txt", "Again.\n\nAgain.\n\nAgain.", [None, None, None]),
    ],
)
def test_a_sentence_has_the_line_on_which_it_starts(name, text, expected, tmp_path):
    (tmp_path / name).write_bytes(text.encode())
    assert lines(tmp_path / name) == lines(tmp_path / name, source=tmp_path / name) == expected


def test_a_line_follows_an_edit_and_is_lost_with_its_sentence(tmp_path):
    (file := tmp_path / "a.txt").write_text("Otters swim.\n\nHerons wade.")
    (passage,) = parse(file, 600).passages(file.name)
    file.write_text("\n\n\nOtters swim.")
    assert lines_of(passage, (0, 1), tmp_path) == [4, None]
    file.unlink()
    assert lines_of(passage, (0,), tmp_path) == [None]


@pytest.mark.parametrize(("sheets", "expected"), [(["Fleet (old)", "R&D"],) * 2, (["Fleet"], [None])])
@pytest.mark.parametrize("columns", [2, 3])
def test_a_row_has_its_sheet_if_there_are_several(sheets, expected, columns, tmp_path):
    with xlsxwriter.Workbook(file := tmp_path / "ships_2024 (copy).xlsx") as book:
        for name in sheets:
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, ["Barge", "Port", "Tons"][:columns])
            sheet.write_row(1, 0, ["Heron (new)", name, 1][:columns])
    assert [sheet_of(passage) for passage in parse(file, 600).passages(f"old/{file.name}")] == expected
