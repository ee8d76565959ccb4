"""Text to token ids and back, for either family of model."""

import copy
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

_BODY = "BODY0TEXT"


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
        self.opening, self._closing = self._frame(encoder_decoder)

    def _frame(self, encoder_decoder: bool) -> tuple[list[int], list[int]]:
        """Returns the ids that go around every prompt: the chat template's, or else the tokenizer's own."""
        if self.inner.chat_template and not encoder_decoder:
            turn = [{"role": "user", "content": _BODY}]
            text = self.inner.apply_chat_template(turn, tokenize=False, add_generation_prompt=True)
            before, after = (self.inner.encode(part, add_special_tokens=False) for part in text.split(_BODY))
            return before, after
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
        return (*self.encode(text)[: max_tokens - 1], self.inner.eos_token_id)

    def piece(self, id_: int) -> str:
        """Returns one token as text, with its space, and control tokens too."""
        return str(self.inner.decode([id_], clean_up_tokenization_spaces=False))

    def decode(self, ids: Sequence[int], source: str = "") -> str:
        """Letters outside the vocabulary come back from `source`, the text that the model was copying from."""
        kept = [id_ for id_ in ids if id_ not in self._control and id_ != self.inner.eos_token_id]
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
