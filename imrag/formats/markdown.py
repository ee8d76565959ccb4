"""Reads Markdown by way of HTML. Words that only look like tags, such as <host> or List<Invoice>, stay text."""

import re

from markdown_it import MarkdownIt, rules_block, rules_inline
from markdown_it.rules_block import StateBlock
from markdown_it.rules_block.table import escapedSplit, getLine
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from imrag.formats.blocks import Document
from imrag.formats.limits import NESTING, spend
from imrag.formats.markup import BLOCKS, RAW_TEXT, VOID, from_html

# Every line is a key, the rest of a value, a comment, or blank.
_FRONT_MATTER = re.compile(r"---[ \t]*\n((?:(?:\w[\w -]*:.*|[ \t#].*|- .*|)\n)+?)(?:---|\.\.\.)[ \t]*(?:\n|\Z)")
_KEY = re.compile(r"^([a-z][\w-]*|Title):", re.MULTILINE)
_TAG = re.compile(r"<(/?)([a-zA-Z][\w-]*)([^<>]*)>?(.*)")
_FOOTNOTE = re.compile(r"^\[\^([^\]\s]+)\]:", re.MULTILINE)
_CODE = re.compile(r"(`+)[^`]*\1")
_OPERAND = re.compile(r"[A-Za-z0-9)\]]")
_NOTHING = Token("", "", 0)


def _names(pattern: str, text: str) -> set[str]:
    return {name.lower() for name in re.findall(pattern, _CODE.sub("", text))}


def _html_block(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    line = state.src[state.bMarks[start] + state.tShift[start] : state.eMarks[start]]
    if line.startswith(("<?", "<![")) or (line.startswith("<!--") and "-->" not in state.src):
        return False
    if (tag := _TAG.match(line)) and not tag[1] and not tag[3].endswith("/"):
        name, rest = tag[2].lower(), tag[4]
        is_prose = re.match(r"\s+[a-z]+\b[^<=;{(]*$", rest) and not tag[3]
        if is_prose or not (name in state.env["closed"] or name in VOID or name in BLOCKS - RAW_TEXT - {"pre"}):
            return False
    return rules_block.html_block(state, start, end, silent)


def _html_inline(state: StateInline, silent: bool) -> bool:
    """Within a paragraph, a tag is markup if it is opened and closed there, or needs no closing."""
    if state.src[state.pos] != "<":
        return False
    if tag := _TAG.match(state.src[state.pos : state.pos + 500]):
        if state.env.get("paragraph") is not state.src:
            paired = _names(r"</([\w-]+)", state.src) & _names(r"<([\w-]+)", state.src)
            state.env.update(paragraph=state.src, paired=paired - RAW_TEXT)
        name, has_attributes = tag[2].lower(), "=" in tag[3] or tag[3].endswith("/")
        if not (name in state.env["paired"] or name in ("br", "wbr") or (has_attributes and name in VOID | {"a"})):
            return False
    return rules_inline.html_inline(state, silent)


def _table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """The library drops the cells beyond the header's last. A bar in code is then text, and the others stay."""
    first = len(state.tokens)
    if not (found := rules_block.table(state, start, end, silent)) or silent:
        return found
    tokens = state.tokens[first:]
    width = sum(token.type == "th_open" for token in tokens)
    for number, token in enumerate(tokens):
        if token.type == "tr_open" and token.map and len(_cells(line := getLine(state, token.map[0]))) > width:
            cells = _cells(_CODE.sub(lambda code: re.sub(r"\\?\|", r"\\|", code[0]), line)) + [""] * width
            cells[width - 1 :] = ["; ".join(filter(None, cells[width - 1 :]))]
            for inline, cell in zip(tokens[number + 2 : number + 3 * width : 3], cells, strict=True):
                inline.content = cell
    return True


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in escapedSplit(re.sub(r"^\||(?<!\\)\|$", "", line.strip()))]


def _check_depth(state: StateCore) -> None:
    """The library drops all that follows its deepest level."""
    if any(token.level > 2 * NESTING for token in state.tokens):
        raise RecursionError


def _mend_inline(state: StateCore) -> None:
    """The marks in 2*3*4 and in __init__ are text. Addresses are bounded, since a reference repeats one for free."""
    for tokens in (block.children for block in state.tokens if block.children):
        literal: list[bool] = []
        for before, token, after in zip([_NOTHING, *tokens], tokens, [*tokens[1:], _NOTHING], strict=False):
            if token.type == "link_open":
                token.attrs = {}
            elif token.type == "image":
                spend(sum(len(str(value)) for value in token.attrs.values()))
            elif token.tag in ("em", "strong"):
                if token.nesting == 1:
                    is_name = token.markup == "__" and re.fullmatch(r"[a-z][a-z0-9_]*", after.content)
                    literal.append(bool(is_name or (before.type == "text" and _OPERAND.match(before.content[-1:]))))
                if literal[-1] if token.nesting == 1 else literal.pop():
                    token.type, token.content = "text", token.markup


_MARKDOWN = MarkdownIt(options_update={"maxNesting": 2 * NESTING + 4}).enable(["table", "strikethrough"])
_MARKDOWN.block.ruler.at("table", _table, {"alt": ["paragraph", "reference"]})
_MARKDOWN.core.ruler.after("block", "check_depth", _check_depth)
_MARKDOWN.core.ruler.push("mend_inline", _mend_inline)
_MARKDOWN.block.ruler.at("html_block", _html_block, {"alt": ["paragraph", "reference", "blockquote"]})
_MARKDOWN.inline.ruler.at("html_inline", _html_inline)


def from_markdown(text: str) -> Document:
    title = None
    if (front := _FRONT_MATTER.match(text)) and _KEY.search(front[1]):
        named = re.search(r"^[Tt]itle:[ \t]*(.+)", front[1], re.MULTILINE)
        title, text = named[1].strip("\"' ") if named else None, text[front.end() :]
    document = from_html(to_html(text))
    return Document(title=document.title or title, blocks=document.blocks)


def to_html(text: str) -> str:
    # A footnote of one word would pass for a link's address, and be dropped.
    text = _FOOTNOTE.sub(r"[^\1]", text)
    return str(_MARKDOWN.render(text, {"closed": _names(r"</([\w-]+)", text)}))
