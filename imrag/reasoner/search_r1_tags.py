"""The tags of Search-R1 (Jin et al., 2025), which its agent writes and its saved trajectories hold."""

import re

from imrag.protocols import Action

STOP_STRINGS = ("</search>", "</answer>")

# A server leaves out the stop string that ended its reply.
_ACTION = re.compile(r"<(search|answer)>(.*?)(</\1>|\Z)", re.DOTALL)
_TAG = re.compile(r"<(?=/?(think|search|information|answer)>)")


def read_action(text: str, *, cut: bool = False) -> Action:
    match = _ACTION.search(text)
    if match is None or not match[2].strip() or (cut and not match[3]):
        return Action(valid=False)
    content = " ".join(match[2].split())
    return Action(query=content) if match[1] == "search" else Action(answer=content)


def as_text(text: str) -> str:
    """Keeps a passage from closing its block, or posing as an action."""
    return _TAG.sub("&lt;", text)
