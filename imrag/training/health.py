"""Names the ways in which a PPO run collapses."""

from collections.abc import Mapping, Sequence
from statistics import fmean

_WINDOW = 5


def collapses(history: Sequence[Mapping[str, float]]) -> dict[str, str]:
    """Names what has gone wrong, from means over a few steps, since one step is noise."""
    rows = [row for row in history if "return" in row]
    if len(rows) < 2 * _WINDOW:
        return {}

    def means(name: str) -> list[float]:
        return [fmean(row[name] for row in rows[end - _WINDOW : end]) for end in range(_WINDOW, len(rows) + 1)]

    returns, entropy, valid, repetition = map(means, ("return", "entropy", "valid_actions", "repetition"))
    found = {}
    if returns[-1] < max(returns) - max(0.25, abs(max(returns)) / 2):
        found["reward collapse"] = f"the return fell from {max(returns):.2f} to {returns[-1]:.2f}"
    if entropy[-1] < entropy[0] / 10:
        found["entropy collapse"] = f"entropy fell from {entropy[0]:.2f} to {entropy[-1]:.2f}"
    if valid[-1] < 0.8:
        found["format collapse"] = f"only {valid[-1]:.0%} of actions are valid"
    if repetition[-1] > 0.2:
        found["repetition collapse"] = f"{repetition[-1]:.0%} of queries repeat a pair of words"
    return found
