"""A chat front end shows a quotation as its document has it."""

import html

from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from imrag.serving.chat import _plain

RENDERER = MarkdownIt().enable(["table", "strikethrough"])


@given(st.text("*_`~#>-+&;<[]()!\\.1a ", min_size=1).map(lambda text: " ".join(text.split())).filter(bool))
@example("It is 5*6*7 long; see __call__, `x`, ~~y~~ and &amp;.")
@example("1. Salt")
@example("--")
@example("-- -")
def test_no_text_renders_as_markup(text):
    rendered = RENDERER.render(f"[1] a\n> {_plain(text)}")
    assert rendered == f"<p>[1] a</p>\n<blockquote>\n<p>{html.escape(text, quote=False)}</p>\n</blockquote>\n"


def test_plain_words_gain_no_backslashes():
    assert _plain("-5 & max_retries [2], #1.") == "-5 & max_retries [2], #1."
