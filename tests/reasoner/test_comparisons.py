"""Dates as passages write them, and the comparisons of two notes."""

import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imrag.reasoner.comparisons import compare, dates_in

NAMES = ["A", "B"]
FORMATS = ["{d.day} {d:%B} {d.year}", "{d:%B} {d.day}, {d.year}", "{d.day}th of {d:%b}. {d.year}", "{d}"]


@given(st.lists(st.dates(datetime.date(100, 1, 1)), min_size=2, max_size=2), st.permutations(FORMATS))
def test_dates_are_ordered_as_the_calendar_orders_them(dates, formats):
    notes = [form.format(d=date) for form, date in zip(formats, dates, strict=False)]
    for comparison, pick in [("earlier", min), ("later", max)]:
        assert compare(comparison, NAMES, notes) == (None if len({*dates}) == 1 else NAMES[dates.index(pick(dates))])


@pytest.mark.parametrize(
    ("text", "dates"),
    [
        ("15 March 44 BC", [(-44, 3, 15)]),
        ("c. 100–44 BCE", [(-100,), (-44,)]),
        ("63 BC – AD 14", [(-63,), (14,)]),
        ("the 12th century", [(1150,)]),
        ("2 May 18854 July 1957", [(1885, 5, 2), (1957, 7, 4)]),
        ("May 1921", [(1921, 5)]),
        ("Route 66", []),
    ],
)
def test_eras_centuries_and_missing_days(text, dates):
    assert dates_in(text) == dates


@pytest.mark.parametrize(
    ("comparison", "notes", "expected"),
    [
        ("earlier", ["310 BC", "427 BC"], "B"),
        ("earlier", ["1921", "May 1921"], None),
        ("later", ["1921", "Leeds"], None),
        ("longer", ["1 May 1900 – 2 June 1960", "3 March 1800 – 4 April 1870"], "B"),
        ("longer", ["1900 – 1960", "1800"], None),
        ("same", ["Italy", "Italian"], "yes"),
        ("same", ["Canadian-American", "American"], "yes"),
        ("same", ["Austria", "Australia"], "no"),
        ("same", ["Iran", "Iraq"], "no"),
        ("same", ["the United States", "United Kingdom"], "no"),
        ("same", ["1950", "1951"], "no"),
    ],
)
def test_a_comparison_is_settled_only_by_notes_that_settle_it(comparison, notes, expected):
    assert compare(comparison, NAMES, notes) == expected
