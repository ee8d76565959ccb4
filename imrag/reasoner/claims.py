"""A question and its answer as one statement, for a model that judges entailment. The rule is for English."""

import re

_ASKING = re.compile(
    r"\b(how (many|much|long|old|far|large|big|tall|high|often)|what|which|who|whom|where|when)\b", re.I
)
_OPTIONS = re.compile(r"[,:?] [^,:?]+,? or [^,:?]+$")
_OPENING = 12


def claim(question: str, answer: str) -> str:
    """The answer takes the place of the asking word. For yes or no, the claim is what the question proposes."""
    text = question.rstrip(" ?.")
    if answer.strip(" .").lower() in ("yes", "no"):
        return f"{text}."
    if (
        (options := _OPTIONS.search(text))
        and answer.lower() in options[0].lower()
        and _ASKING.search(text[: options.start()])
    ):
        text = text[: options.start()]
    found = list(_ASKING.finditer(text))
    if not found:
        return f"{text} {answer}."
    # Away from the start, "who" and "which" mostly open a clause, so "what" is the likelier one.
    later = [word for word in found if word[0].lower().startswith(("what", "how"))] or found
    asking = found[0] if found[0].start() < _OPENING else later[-1]
    return f"{text[: asking.start()]}{answer}{text[asking.end() :]}."
