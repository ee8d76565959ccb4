"""Writes a comparison as LaTeX that compiles alone, and also inside a paper that loads no package for it."""

import re
import unicodedata

from imrag.errors import ConfigError
from imrag.reporting.comparison import Comparison
from imrag.reporting.tables import Table, report_tables

_ESCAPES = {letter: f"\\{letter}" for letter in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a row's end, a bracket or a star would be read as its argument.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "†": r"$\dagger$",
    "‡": r"$\ddagger$",
    "−": "$-$",
    "×": r"$\times$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "→": r"$\rightarrow$",
}
_GREEK = "alpha beta gamma delta epsilon eta theta kappa lambda mu pi rho sigma tau phi omega Delta Sigma"
_ESCAPES |= {letter: f"$\\{name}$" for letter, name in zip("αβγδεηθκλμπρστφωΔΣ", _GREEK.split(), strict=True)}
# pdfLaTeX's default fonts have these, and the accents that follow. Any other character would stop it.
_PRINTABLE = "ßæÆœŒøØłŁ–—‘’“”…"
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)

# LaTeX sets \@nodocument to \relax at \begin{document}.
_OPENING = r"""% Compile this file alone, or \input it. It uses booktabs and graphicx if they are loaded.
\expandafter\ifx\csname @nodocument\endcsname\relax\def\imragend{}\else
\documentclass{article}\usepackage{booktabs,graphicx}\def\imragend{\end{document}}\begin{document}\fi"""
_SETUP = r"""\providecommand{\toprule}{\hline}\providecommand{\midrule}{\hline}\providecommand{\bottomrule}{\hline}"""
_FITTED = r"""\ifdim\wd0>\linewidth\ifdefined\resizebox\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi\usebox0"""


def latex(comparison: Comparison, *, caption: str | None = None, label: str | None = None) -> str:
    """The tables of differences are labelled after the first, with `-differences` and then a number."""
    if label is not None and not re.fullmatch(r"[\w:./-]+", label, re.ASCII):
        raise ConfigError(f"--label {label}: use only letters, digits and the marks : . / - _")
    lines = [_OPENING]
    for number, table in enumerate(report_tables(comparison)):
        sentences = [*([caption] if caption and not number else []), table.title, *comparison.notes]
        text = " ".join(_escape(sentence) + "." * (not sentence.endswith((".", "?", "!"))) for sentence in sentences)
        lines += [r"\begin{table}", _SETUP, r"\centering", rf"\caption{{{text}}}"]
        if label is not None:
            lines.append(rf"\label{{{label}{'-differences' * (number > 0)}{f'-{number}' * (number > 1)}}}")
        lines += [rf"\sbox0{{{_tabular(table)}}}", _FITTED, r"\end{table}"]
    return "\n".join([*lines, r"\imragend", ""])


def _tabular(table: Table) -> str:
    rows = [list(map(_escape, cells)) for cells in table.rows]
    for row, column in table.best:
        rows[row][column] = re.sub(r"\S+", r"\\textbf{\g<0>}", rows[row][column], count=1)
    header, *body = (" & ".join(cells) + r" \\" for cells in (map(_escape, table.header), *rows))
    opening = rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}"
    return "\n".join([opening, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"])


def _escape(plain: str) -> str:
    text = "".join(map(_character, unicodedata.normalize("NFC", " ".join(plain.split()))))
    return re.sub(r"(?<![^ }])-(?=\d)", "$-$", text)


def _character(character: str) -> str:
    if character in _ESCAPES or character.isascii() or character in _PRINTABLE:
        return _ESCAPES.get(character, character)
    letter, accent = (decomposed := unicodedata.normalize("NFD", character))[0], decomposed[1:]
    if letter.isascii() and letter.isalpha() and accent in _ACCENTS:
        return f"\\{_ACCENTS[accent]}{{{letter}}}"
    return f"{{[}}U+{ord(character):04X}{{]}}"
