"""Divides a passage for the methods that show only some of it."""

import re
from collections.abc import Sequence

from imrag.types import Passage

_SENTENCE_END = re.compile(r"(?<=[a-z\d)\"][.!?])\s+(?=[A-Z\"])")


def sentences_of(passage: Passage) -> Sequence[str]:
    """Text without boundaries is cut by a guess, which decides what is shown and never a supporting fact's number."""
    return _SENTENCE_END.split(passage.sentences[0]) if len(passage.sentences) == 1 else passage.sentences
