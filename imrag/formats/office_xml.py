"""Rewrites the XML of a text or of slides, so that anydoc reads what a person sees."""

import re
from collections.abc import Callable
from copy import deepcopy
from functools import cache
from itertools import cycle
from typing import Any

from lxml import etree

from imrag.formats.limits import NESTING, spend
from imrag.formats.marks import HIDDEN_SLIDE_END, RAISE, SINK, SLIDE_END, in_font, shifted
from imrag.formats.packages import Parts, attribute, tree

_OFF = ("0", "false", "off")
_LOOK = tuple(f"{{*}}{name}" for name in ("vertAlign", "vanish", "rFonts", "position"))
_SHIFTS = {"superscript": RAISE, "subscript": SINK}
_SPAN = re.compile(rb'(?:gridSpan(?: w:val)?|rowSpan|-repeated|-spanned)="(\d{1,9})')
_LEAST_RISE = 6
"""In half points. Converters from PDF move runs by less."""


def mark(parts: Parts) -> Parts:
    word, open_text = _Word(parts.get("word/styles.xml", b"")), _OpenText(parts)
    editors: dict[str, Callable[[Any], None]] = {
        r"word/(document\d*|footnotes|endnotes)\.xml": word.edit,
        r"ppt/(slides|notesSlides)/[^/]+\.xml": _edit_slide,
        r"content\.xml": open_text.edit,
    }
    for name in parts:
        for edit in (edit for pattern, edit in editors.items() if re.fullmatch(pattern, name)):
            # anydoc makes an object for each place that a cell covers.
            spend(8 * sum(map(int, _SPAN.findall(parts[name]))))
            edit(root := tree(parts[name]))
            parts[name] = etree.tostring(root, encoding="utf-8")
    return parts


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _lineage(styles: dict[str, Any], name: str, parent: Callable[[Any], str]) -> list[Any]:
    """Returns a style after those that it is based on."""
    found: list[Any] = []
    while name in styles and len(found) < NESTING:
        found.insert(0, styles[name])
        name = parent(found[0])
    return found


def _look_of(properties: Any) -> dict[str, Any]:
    found = () if properties is None else properties.iterchildren(*_LOOK)
    return {_name(one): one for one in found if _name(one) != "rFonts" or attribute(one, "ascii")}


class _Word:
    def __init__(self, styles: bytes) -> None:
        self._styles = {attribute(style, "styleId"): style for style in tree(styles).iter("{*}style")}
        self._style = cache(self._resolve)

    def _resolve(self, name: str) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for style in _lineage(self._styles, name, lambda style: attribute(style.find("{*}basedOn"), "val")):
            found |= _look_of(style.find("{*}rPr")) | {_name(n): n for n in style.iterfind("{*}pPr/{*}numPr/*")}
        return found

    def edit(self, root: Any) -> None:
        w = root.tag.removesuffix(_name(root))
        styles = {}
        for name in root.iterfind(f".//{w}pPr/{w}pStyle"):
            styles[name.getparent().getparent()] = style = self._style(attribute(name, "val"))
            if "ilvl" in style:
                _number(name.getparent(), style, w)
        for run in list(root.iter(f"{w}r")):
            look = styles.get(next(run.iterancestors(f"{w}p"), None), {})
            for own in run.iterchildren(f"{w}rPr"):
                look = look | self._style(attribute(own.find(f"{w}rStyle"), "val")) | _look_of(own)
            _edit_run(run, look, w)


def _number(properties: Any, style: dict[str, Any], w: str) -> None:
    """anydoc misses the level that a style gives."""
    if (numbering := properties.find(f"{w}numPr")) is None:
        numbering = etree.SubElement(properties, f"{w}numPr")
    numbering.extend(
        [deepcopy(style[key]) for key in ("ilvl", "numId") if key in style and numbering.find(w + key) is None]
    )


def _edit_run(run: Any, look: dict[str, Any], w: str) -> None:
    is_hidden = "vanish" in look and attribute(look["vanish"], "val") not in _OFF
    rise = attribute(look.get("position"), "val")
    is_raised = rise.isdigit() and int(rise) >= _LEAST_RISE
    shift = _SHIFTS.get(attribute(look.get("vertAlign"), "val"), RAISE if is_raised else None)
    for child in list(run):
        name = _name(child)
        if is_hidden and name != "fldChar":
            run.remove(child)
            continue
        if name == "t":
            text = in_font(child.text or "", attribute(look.get("rFonts"), "ascii"))
        elif name == "sym":
            text = in_font(chr(int(attribute(child, "char", "FFFD"), 16)), attribute(child, "font"))
        elif name in ("noBreakHyphen", "ptab"):
            text = "-" if name == "noBreakHyphen" else " "
        else:
            continue
        child.tag, child.text = f"{w}t", shifted(text, shift)
        child.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")


def _edit_slide(root: Any) -> None:
    for properties in [one for one in root.iter("{*}cNvPr") if one.get("hidden", "0") not in _OFF]:
        shape = properties.getparent().getparent()
        shape.getparent().remove(shape)
    for text in root.iterfind(".//{*}r/{*}t"):
        look = text.getparent().find("{*}rPr")
        rise = float(attribute(look, "baseline", "0").rstrip("%"))
        latin, symbols = (attribute(text.getparent().find(f"{{*}}rPr/{{*}}{n}"), "typeface") for n in ("latin", "sym"))
        # The font for symbols draws only the characters from U+F000 up.
        pieces = re.split("([\uf020-\uf0ff]+)", text.text or "")
        shown = "".join(map(in_font, pieces, cycle([latin, symbols or latin])))
        text.text = shifted(shown, RAISE if rise > 0 else SINK if rise < 0 else None)
    if _name(root) == "sld" and (end := root.find("{*}cSld/{*}spTree")) is not None:
        p, a = root.tag.removesuffix("sld"), "{http://schemas.openxmlformats.org/drawingml/2006/main}"
        for tag in (f"{p}sp", f"{p}txBody", f"{a}p", f"{a}r", f"{a}t"):
            end = etree.SubElement(end, tag)
        end.text = HIDDEN_SLIDE_END if root.get("show") in _OFF else SLIDE_END


class _OpenText:
    def __init__(self, parts: Parts) -> None:
        self._named = tree(parts.get("styles.xml", b""))

    def edit(self, root: Any) -> None:
        styles = {attribute(one, "name"): one for source in (self._named, root) for one in source.iter("{*}style")}

        @cache
        def style(name: str) -> dict[str, str]:
            lineage = _lineage(styles, name, lambda one: attribute(one, "parent-style-name"))
            properties = (found for one in lineage for found in one.iterfind("{*}text-properties"))
            return {key.rpartition("}")[2]: value for found in properties for key, value in found.items()}

        def visit(element: Any, look: dict[str, str]) -> None:
            look = {key: value for key, value in look.items() if key == "display" or _name(element) != "note"}
            look |= style(attribute(element, "style-name"))
            if attribute(element, "display") == "none" or attribute(element, "is-hidden") == "true":
                look["display"] = "none"
            element.text = _open_text(element.text, look)
            for child in element:
                visit(child, look)
                child.tail = _open_text(child.tail, look)

        visit(root, {})


def _open_text(text: str | None, look: dict[str, str]) -> str | None:
    if not text or look.get("display") == "none":
        return None
    rise = look.get("text-position", "0")
    shift = SINK if rise.startswith(("sub", "-")) else None if rise.startswith("0") else RAISE
    return shifted(in_font(text, look.get("font-name", "").rstrip("0123456789")), shift)
