"""The comparisons that a Questioner may ask for. It chooses one, and code carries it out: small models cannot."""

import re
from collections.abc import Sequence

from imrag.data.text import terms, words

COMPARISONS = ("earlier", "later", "longer", "same")

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"\b(?:{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_BC = r"B\.? ?C\b|BCE\b"
_DATE = re.compile(
    rf"(?<![\d.,])(?P<iso>\d{{4}}-\d\d-\d\d)|(?P<century>\d{{1,2}})(?:st|nd|rd|th)[ -]+century|"
    rf"(?:(?P<day>{_DAY})\s+(?:of\s+)?(?={_MONTH}))?(?:(?P<month>{_MONTH})[\s,]*(?:(?P<after>{_DAY})[\s,]+)?)?"
    rf"(?<!\d)(?P<year>\d{{3,4}}|(?<=AD )\d\d?|\d\d?(?=(?:\s*[–-]\s*\d+)?\s*(?:{_BC}|AD\b|CE\b)))(?!\d)",
    re.IGNORECASE,
)
# Text that was taken from Wikipedia has often lost the dash in "21 May 1885-24 July 1957".
_JOINED = re.compile(rf"(?<=\b\d{{4}})(?=\d\d?\s+{_MONTH})", re.IGNORECASE)
_STEM = 4


def dates_in(text: str) -> list[tuple[int, ...]]:
    """Returns each as a year, with its month and day where they are given. Years BC are negative."""
    dates, text = [], _JOINED.sub(" ", text)
    for found in _DATE.finditer(text):
        # In "100-44 BC", the era stands once for both years.
        era = re.search(rf"{_BC}|\bAD\b|\bCE\b", text[found.end() :])
        sign = -1 if era and era[0].startswith("B") else 1
        if found["iso"]:
            dates.append(tuple(map(int, found["iso"].split("-"))))
        elif found["century"]:
            dates.append((sign * (100 * int(found["century"]) - 50),))
        else:
            month = [_MONTHS.index(found["month"][:3].lower()) + 1] if found["month"] else []
            day = re.findall(r"\d+", found["day"] or found["after"] or "")
            dates.append((sign * int(found["year"]), *month, *map(int, day)))
    return dates


def compare(comparison: str, names: Sequence[str], notes: Sequence[str]) -> str | None:
    """Each of two names has a note. Returns the name that is asked for, yes or no, or None if they do not settle it."""
    if comparison == "same":
        return _same(*notes)
    first, second = map(dates_in, notes)
    keys: list[tuple[float, ...]]
    if comparison == "longer":
        if len(first) < 2 or len(second) < 2:
            return None
        keys = [(_years(dates[0]) - _years(dates[-1]),) for dates in (first, second)]
    elif first and second:
        # "1950" is neither before nor after "May 1950".
        known = min(len(first[0]), len(second[0]))
        keys = [first[0][:known], second[0][:known]]
    else:
        return None
    return None if keys[0] == keys[1] else names[(keys[0] > keys[1]) != (comparison == "later")]


def _years(date: tuple[int, ...]) -> float:
    year, month, day = (*date, *(7, 15)[len(date) - 1 :])
    return year + month / 12 + day / 365


def _same(first: str, second: str) -> str:
    """Dates must agree. Other notes need one word in common, as "Canadian-American" and "American" have."""
    if (dates := dates_in(first)) and (others := dates_in(second)):
        return "yes" if all(a == b for a, b in zip(dates[0], others[0], strict=False)) else "no"
    ours, theirs = ([word for word in words(note) if terms(word)] for note in (first, second))
    shared = sum(any(_alike(word, other) for other in theirs) for word in ours)
    # "United States" is not "United Kingdom".
    needed = 1 if "-" in first + second else max(1, min(len(ours), len(theirs)))
    return "yes" if shared >= needed else "no"


def _alike(word: str, other: str) -> bool:
    """Takes "Italy" for "Italian", but not "Austria" for "Australia"."""
    stem = max(_STEM, min(len(word), len(other)) - 1)
    return word[:stem] == other[:stem]
