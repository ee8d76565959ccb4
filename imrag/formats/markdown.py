"""Reads Markdown by way of HTML. Words that only look like tags, such as <host> or List<Invoice>, stay text."""

import re

from markdown_it import MarkdownIt, rules_block, rules_inline
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

from imrag.formats.blocks import Document
from imrag.formats.markup import BLOCKS, RAW_TEXT, VOID, from_html

# Every line is a key, the rest of a value, a comment, or blank.
_FRONT_MATTER = re.compile(r"---[ \t]*\n((?:(?:\w[\w -]*:.*|[ \t#].*|- .*|)\n)+?)(?:---|\.\.\.)[ \t]*(?:\n|\Z)")
_KEY = re.compile(r"^([a-z][\w-]*|Title):", re.MULTILINE)
_TAG = re.compile(r"<(/?)([a-zA-Z][\w-]*)([^<>]*)>?(.*)")
_FOOTNOTE = re.compile(r"^\[\^([^\]\s]+)\]:", re.MULTILINE)
_CODE = re.compile(r"(`+)[^`]*\1")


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


_MARKDOWN = MarkdownIt().enable(["table", "strikethrough"])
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
