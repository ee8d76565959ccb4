"""Carries what anydoc does not report, such as a superscript, through it as Unicode's noncharacters."""

import re

from imrag.formats.blocks import subscript, superscript

RAISE, SINK, LEVEL, SLIDE_END, HIDDEN_SLIDE_END = "\ufdd0\ufdd1\ufdd2\ufdd3\ufdd4"
_SHIFTED = re.compile(f"([{RAISE}{SINK}])((?:[^{RAISE}{SINK}{LEVEL}]|{LEVEL}?\\1)*+)")
_UNMARK = dict.fromkeys(map(ord, RAISE + SINK + LEVEL))

_SYMBOL = " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλµνοπθρστυϖωξψζ{|}∼"
_SYMBOL_HIGH = "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑"
_FONTS = {
    "symbol": dict(enumerate(_SYMBOL, 0x20)) | dict(enumerate(_SYMBOL_HIGH, 0xA0)) | {0xF1: "⟩", 0xF2: "∫"},
    "wingdings": dict(zip(b" JLlnoq\xa7\xa8\xdf\xe0\xe7\xe8\xfb\xfc\xfd\xfe", " ☺☹●■☐☐▪☐←→←→✗✓☒☑", strict=True)),
}


def in_font(text: str, font: str) -> str:
    """Returns the characters that a font of symbols draws. Office stores them as Latin ones, or from U+F000 up."""
    table = _FONTS.get(font.lower())
    stored = "[\uf020-\uf0ff]" if table is None else "[\x21-\x9f\xa1-\xff\uf020-\uf0ff]"
    return re.sub(stored, lambda found: (table or {}).get(ord(found[0]) & 0xFF, "\ufffd"), text)


def shifted(text: str, mark: str | None) -> str:
    return f"{mark}{text}{LEVEL}" if mark else text


def spelled(text: str) -> str:
    """Writes superscripts and subscripts in line."""

    def spell(found: re.Match[str]) -> str:
        before = text[max(0, found.start() - 20) : found.start()].translate(_UNMARK)
        return (superscript if found[1] == RAISE else subscript)(before, found[2].translate(_UNMARK))

    return text if text.isascii() else _SHIFTED.sub(spell, text).translate(_UNMARK)
