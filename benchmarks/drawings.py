"""Writes a synthetic folder about invented shops, with signs and charts whose facts stand in no text."""

import base64
import io
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from imrag.runtime.extras import require
from imrag.runtime.files import atomic, write_text

_SYLLABLES = "ba del fin gor ha jun ka lo mer nor pel ros sa tam vi wen".split()  # noqa: SIM905
_TRADES = ("Bakery", "Books", "Garage", "Dairy", "Pharmacy", "Hotel")
_COLOURS = ("darkgreen", "navy", "maroon", "purple", "teal", "sienna")
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday")
_MONTHS = ("March", "April", "May", "June")


@dataclass(frozen=True)
class Asked:
    kind: str
    question: str
    answer: str | None
    """It is None where the folder does not say."""
    file: str | None = None


def write_folder(folder: Path, shops: int, seed: int) -> list[Asked]:
    """Every shop has a text. Four in five have a picture too, which is a file, or is inside a PDF or a page."""
    chance, asked = random.Random(seed), []
    names = [(one + other).title() for one in _SYLLABLES for other in _SYLLABLES if one != other]
    for number, name in enumerate(chance.sample(names, shops)):
        shop, (first, last, town) = f"{name} {chance.choice(_TRADES)}", chance.sample(names, 3)
        year, text = str(chance.randrange(1950, 2015)), f"shops/{number}.md"
        write_text(folder / text, f"# {shop}\n{shop} is a shop in {town}ton. {first} {last} founded it in {year}.\n")
        if number % 3 == 0:
            facts = [(f"Who founded {shop}?", f"{first} {last}"), (f"In which town is {shop}?", f"{town}ton")]
            asked.append(Asked("text", *chance.choice(facts), text))
        kind, draw = (("sign", _sign), ("chart", _chart))[number % 2]
        image, question, answer = draw(shop, chance)
        if number % 5 == 4:
            asked.append(Asked("unanswerable", question, None))
        else:
            asked.append(Asked(kind, question, answer, _save(image, folder, number, f"A {kind} of {shop}")))
    return asked


def _canvas(colour: str) -> tuple[Any, Any]:
    image = require("PIL.Image", extra="pictures").new("RGB", (640, 480), colour)
    return image, require("PIL.ImageDraw", extra="pictures").Draw(image)


def _sign(shop: str, chance: random.Random) -> tuple[Any, str, str]:
    image, pen = _canvas(chance.choice(_COLOURS))
    day, phone, spaces = chance.choice(_DAYS), str(chance.randrange(1000, 10000)), str(chance.randrange(12, 99))
    pen.rectangle((15, 15, 625, 465), outline="white", width=6)
    pen.text((320, 100), shop, "white", anchor="mm", font_size=60)
    for row, line in enumerate([f"Closed on {day}", f"Phone {phone}", f"{spaces} parking spaces"]):
        pen.text((320, 220 + 80 * row), line, "white", anchor="mm", font_size=40)
    facts = [
        (f"On which day is {shop} closed?", day),
        (f"What is the phone number of {shop}?", phone),
        (f"How many parking spaces does {shop} have?", spaces),
    ]
    return image, *chance.choice(facts)


def _chart(shop: str, chance: random.Random) -> tuple[Any, str, str]:
    (image, pen), colour = _canvas("white"), chance.choice(_COLOURS)
    orders = dict(zip(_MONTHS, chance.sample(range(20, 99), len(_MONTHS)), strict=True))
    pen.text((320, 45), f"Orders at {shop}", "black", anchor="mm", font_size=40)
    for place, (month, count) in enumerate(orders.items()):
        middle, top = 110 + 140 * place, 420 - 3 * count
        pen.rectangle((middle - 45, top, middle + 45, 420), colour)
        pen.text((middle, top - 18), str(count), "black", anchor="mm", font_size=28)
        pen.text((middle, 445), month, "black", anchor="mm", font_size=28)
    month = chance.choice(_MONTHS)
    facts = [
        (f"How many orders did {shop} have in {month}?", str(orders[month])),
        (f"In which month did {shop} have the most orders?", max(orders, key=orders.__getitem__)),
    ]
    return image, *chance.choice(facts)


def _save(image: Any, folder: Path, number: int, caption: str) -> str:
    """Only a page gives a caption, and it names the subject alone."""
    suffix = ("png", "pdf", "html")[number % 3]
    name, content = f"scans/{number}.{suffix}", io.BytesIO()
    image.save(content, "PDF" if suffix == "pdf" else "PNG")
    page = f'<img alt="{caption}" src="data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}">'
    with atomic(folder / name) as temporary:
        temporary.write_bytes(page.encode() if suffix == "html" else content.getvalue())
    return name
