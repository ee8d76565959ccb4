"""A chat front end shows a quotation as its document has it."""

import html
import json

from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from imrag.serving.chat import _plain, chat_request, housekeeping
from imrag.serving.schemas import Chat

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


def chat_of(*texts):
    roles = ["user", "assistant"] * len(texts)
    return Chat(messages=[{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)])


def test_thinking_that_a_front_end_sends_back_is_not_the_last_answer():
    for thinking in ("<think>Searching: Who?\n\n</think>\n", '<details type="reasoning" done="true">\nHm</details>\n'):
        assert (
            chat_request(chat_of("Who?", f"{thinking}Ada Lorn\n\n[1] a.md", "And she?")).history[0].answer == "Ada Lorn"
        )


def test_a_long_earlier_message_does_not_refuse_the_later_ones():
    assert len(chat_request(chat_of("why " * 900, "Too long.", "Who?", "Ada", "When?")).history) == 1


def test_a_front_ends_own_task_is_answered_without_a_search():
    task = "### Task:\nGenerate a title.\n<chat_history>\nUSER: Who made Basalt?\nASSISTANT: Ada\n</chat_history>"
    assert json.loads(housekeeping(chat_of(task)))["title"] == "Who made Basalt?"
    assert housekeeping(chat_of("What is the task?")) is None
