"""Keeps questions, passages and file names from steering the terminal that shows them."""

import os
import re
import sys
from pathlib import Path

# Control characters, line separators, the marks that reorder text, and the halves of characters in a file's name.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Returns the text as one line, with a space in place of each character that a terminal would act on."""
    return _UNPRINTABLE.sub(" ", text)


def discard_output() -> None:
    """Sends the rest of standard output nowhere, once its reader has left, as `head` does."""
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), sys.stdout.fileno())
