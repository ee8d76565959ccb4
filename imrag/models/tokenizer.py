"""Text to token ids and back, for either family of model."""

import copy
import re
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

from imrag.models.thinking import THINKING_TAGS, is_thinking

BODY = "BODY0TEXT"
"""Stands for the user's text while a chat template is rendered, so that the template never sees that text."""
# Templates that print today's date get this one, or a run would change overnight.
_TODAY = datetime(2024, 7, 26)


class Tokenizer:
    """Wraps a Hugging Face tokenizer so that users' text can never become a control token."""

    def __init__(self, inner: Any, *, encoder_decoder: bool) -> None:
        self.inner = inner
        added = {id_ for id_, token in inner.added_tokens_decoder.items() if token.content.strip()}
        self._control = (added | set(inner.all_special_ids)) - {inner.unk_token_id}
        self._is_lost = lru_cache(maxsize=None)(lambda letter: inner.unk_token_id in self.encode(letter))
        framed, body = inner.encode("a"), self.encode("a")
        start = framed.index(body[0])
        # The tokenizer's own ids around a text, for a prompt that takes no chat template.
        self.bare_opening: list[int] = framed[:start]
        self.bare_closing: list[int] = framed[start + len(body) :] if encoder_decoder else []
        self.is_chat = bool(inner.chat_template) and not encoder_decoder
        self.opening, self._closing = self._frame(encoder_decoder)
        self.end_id: int = self._end_of_turn() if self.is_chat else inner.eos_token_id
        self._shown = {id_ for id_, token in inner.added_tokens_decoder.items() if token.content in THINKING_TAGS}

    def chat(self, *messages: dict[str, Any], reply: bool = True, **options: Any) -> str:
        """Renders the chat template. With `reply`, it ends where the model begins to write."""
        fixed = {"strftime_now": _TODAY.strftime, "date_string": _TODAY.strftime("%d %b %Y"), **options}
        return str(self.inner.apply_chat_template(list(messages), tokenize=False, add_generation_prompt=reply, **fixed))

    def markup(self, text: str) -> list[int]:
        """Encodes text of our own, whose control tokens count as such."""
        return list(self.inner.encode(text, add_special_tokens=False, verbose=False))

    def _end_of_turn(self) -> int:
        """Gemma, for one, ends a turn with another token than a text."""
        turns = {"role": "user", "content": "a"}, {"role": "assistant", "content": BODY}
        after = self.markup(self.chat(*turns, reply=False).partition(BODY)[2])
        return int(next((id_ for id_ in after if id_ in self._control), self.inner.eos_token_id))

    def _frame(self, encoder_decoder: bool) -> tuple[list[int], list[int]]:
        """Returns the ids that go around every prompt: the chat template's, or else the tokenizer's own."""
        if self.is_chat:
            before, after = self.chat({"role": "user", "content": BODY}, enable_thinking=False).split(BODY)
            # A few tokens leave no room to think, and some templates open the thinking whatever they are told.
            after += "\n</think>\n\n" if is_thinking(after) else ""
            return self.markup(before), self.markup(after)
        return self.bare_opening, self.bare_closing if encoder_decoder else self.encode("\n")

    def bare(self) -> "Tokenizer":
        """Returns one that adds no chat template, for a prompt that spells out its own roles."""
        bare = copy.copy(self)
        bare.opening, bare._closing = self.bare_opening, self.bare_closing
        return bare

    def encode(self, text: str) -> list[int]:
        ids: list[int] = []
        for id_ in self.inner.encode(text, add_special_tokens=False, split_special_tokens=True, verbose=False):
            # T5 has "</s>" among its ordinary pieces too, so `split_special_tokens` is not enough.
            if id_ in self._control and len(token := self.inner.convert_ids_to_tokens(id_)) > 1:
                ids += self.encode(token[0]) + self.encode(token[1:])
            else:
                ids.append(id_)
        return ids

    def encode_after(self, token: str, text: str) -> list[int]:
        """Encodes text that follows a control token, where some tokenizers add no leading space."""
        ids: list[int] = self.inner.encode(token + text, add_special_tokens=False, verbose=False)[1:]
        return ids if self._control.isdisjoint(ids) else self.encode(text)

    def prompt(self, text: str) -> tuple[int, ...]:
        return (*self.opening, *self.encode(text), *self._closing)

    def target(self, text: str, max_tokens: int) -> tuple[int, ...]:
        return (*self.encode(text)[: max_tokens - 1], self.end_id)

    def piece(self, id_: int) -> str:
        """Returns one token as text, with its space, and control tokens too."""
        return str(self.inner.decode([id_], clean_up_tokenization_spaces=False))

    def decode(self, ids: Sequence[int], source: str = "") -> str:
        """Letters outside the vocabulary come back from `source`, the text that the model was copying from."""
        kept = [id_ for id_ in ids if id_ in self._shown or not (id_ in self._control or id_ == self.end_id)]
        text = str(self.inner.decode(kept, clean_up_tokenization_spaces=False))
        if self.inner.unk_token_id in kept:
            text = self._restore(text, source)
        return " ".join(text.split())

    def _restore(self, text: str, source: str) -> str:
        unknown = self.inner.unk_token
        lost = "".join(letter for letter in set(source) if not letter.isspace() and self._is_lost(letter))

        def find(piece: str) -> str | None:
            pattern = f"[{re.escape(lost)}]+".join(re.escape(part) for part in piece.split(unknown))
            match = re.search(rf"(?<!\w){pattern}(?!\w)", source) if lost else None
            return match.group() if match else None

        return find(text.strip()) or " ".join(
            (find(word) or word.replace(unknown, "")) if unknown in word else word for word in text.split()
        )
