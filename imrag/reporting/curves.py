"""Draws a comparison's learning curves as a figure for a paper."""

import textwrap
from collections.abc import Sequence
from io import BytesIO
from statistics import fmean
from typing import Any

from imrag.errors import ConfigError
from imrag.reporting.comparison import Comparison, caveat_notes
from imrag.runtime.extras import require

_DEFAULT = ("return", "passage_em")
# Names stay text, and publishers refuse Type 3 fonts.
_STYLE = {"text.parse_math": False, "pdf.fonttype": 42, "svg.fonttype": "none", "font.size": 9}
_INCHES = 3.3, 2.4


def curves(comparison: Comparison, names: Sequence[str] | None, kind: str) -> bytes:
    """Each curve gets a panel, with a line for each system's mean and a band from its lowest seed to its highest."""
    logged = {name for row in comparison.rows for seed in row.system.seeds for step in seed.curves for name in step}
    if not logged:
        raise ConfigError(f"a .{kind} file shows learning curves, and none of these folders holds a PPO stage")
    if unknown := [name for name in names or () if name not in logged]:
        raise ConfigError(f"unknown curve '{unknown[0]}'; choose from: {', '.join(sorted(logged - {'step'}))}")
    names = names or [name for name in _DEFAULT if name in logged]
    with require("matplotlib", extra="figures").rc_context(_STYLE):
        from matplotlib.figure import Figure

        figure = Figure(figsize=(_INCHES[0] * len(names), _INCHES[1]), layout="constrained")
        lines: dict[str, Any] = {}
        for name, axes in zip(names, figure.subplots(1, len(names), squeeze=False)[0], strict=True):
            axes.set(xlabel="step", ylabel=comparison.headings.get(name, name))
            axes.spines[["top", "right"]].set_visible(False)
            axes.locator_params("x", integer=True)
            lines |= _draw(axes, comparison, name)
        figure.legend(
            list(lines.values()), list(lines), loc="outside upper center", ncols=len(names) + 1, frameon=False
        )
        if notes := caveat_notes(comparison.rows):
            wrapped = "\n".join(textwrap.fill(note, 65 * len(names)) for note in notes)
            figure.text(0, 0, wrapped, verticalalignment="top", fontsize=7)
        figure.savefig(content := BytesIO(), format=kind, bbox_inches="tight")
    return content.getvalue()


def _draw(axes: Any, comparison: Comparison, name: str) -> dict[str, Any]:
    """Returns each system's line, under its name."""
    lines = {}
    for number, row in enumerate(comparison.rows):
        by_step: dict[float, list[float]] = {}
        for step in (step for seed in row.system.seeds for step in seed.curves if name in step):
            by_step.setdefault(step["step"], []).append(step[name])
        if steps := sorted(by_step):
            low, mean, high = ([summary(by_step[step]) for step in steps] for summary in (min, fmean, max))
            axes.fill_between(steps, low, high, color=f"C{number}", alpha=0.2, linewidth=0)
            (lines[row.label],) = axes.plot(steps, mean, color=f"C{number}", marker="." * (len(steps) == 1))
    return lines
