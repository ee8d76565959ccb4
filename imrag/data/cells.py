"""Reads the lists and objects that a data frame has saved as text, in JSON's or Python's notation."""

import ast
import re
import warnings
from contextlib import suppress
from typing import Any

from imrag.formats.json_rows import DECODER

_ITEM = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d++(?:\.\d++)?)"""
# Python writes commas between a list's items, and NumPy none.
_FLAT_LIST = re.compile(rf"\[\s*+(?:{_ITEM}(?:[\s,]++|(?=\])))*+\]")
_STRUCTURE = re.compile(r"""\[\s*[\[{"'].*\]|\{\s*["'].*\}|\(\s*["'].*,.*\)|(?:array\(\[|\[np\.).*[)\]]""", re.DOTALL)


def unpacked(cell: Any, *, numbers: bool = False) -> Any:
    """Returns any other cell as it is. `[0, 1]` may be an interval, so it is a list only with `numbers`."""
    if not isinstance(cell, str) or not (text := cell.strip()).startswith(("[", "{", "(", "array(")):
        return cell
    with suppress(ValueError, SyntaxError, TypeError, KeyError, RecursionError, MemoryError):
        if _FLAT_LIST.fullmatch(text):
            items = re.findall(_ITEM, text)
            if numbers or not items or "'" in text or '"' in text:
                return [_literal(item) if item[0] in "'\"" else item for item in items]
        elif _STRUCTURE.fullmatch(text):
            return _literal(text)
    return cell


class _AsLists(ast.NodeTransformer):
    """NumPy prints an array as a call, `array([...], dtype=object)`. Nothing is called here."""

    def visit_Call(self, node: ast.Call) -> Any:
        return self.visit(node.args[0]) if node.args else node

    def visit_Tuple(self, node: ast.Tuple) -> Any:
        return ast.List([self.visit(item) for item in node.elts], node.ctx)


def _literal(text: str) -> Any:
    with suppress(ValueError):
        return DECODER.decode(text)
    # Python warns about a backslash that escapes nothing.
    with warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(_AsLists().visit(ast.parse(text, mode="eval")))
