"""Separates a reasoning model's thinking from what it says."""

THINKING_TAGS = _OPEN, _CLOSE = "<think>", "</think>"


def is_thinking(text: str) -> bool:
    """Whether the text ends inside its thinking."""
    return text.rfind(_OPEN) > text.rfind(_CLOSE)


def split_thinking(text: str) -> tuple[str, str]:
    """Returns the thinking and the rest. Some chat templates end with the opening tag, which the text then lacks."""
    thought, _, said = (text, "", "") if is_thinking(text) else text.rpartition(_CLOSE)
    return thought.replace(_OPEN, " ").replace(_CLOSE, " ").strip(), said.strip()
