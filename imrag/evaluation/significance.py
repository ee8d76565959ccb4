"""Tests whether two systems differ, by a bootstrap paired by question and Holm's correction."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

_RESAMPLES = 10_000
_BATCH_SIZE = 500
SMALLEST_P = 2 / (_RESAMPLES + 1)


@dataclass(frozen=True, kw_only=True)
class Difference:
    """The bounds are a 95% percentile interval, and p is two-sided and uncorrected."""

    mean: float
    low: float
    high: float
    p: float


def difference(ours: ArrayLike, theirs: ArrayLike, *, resamples: int = _RESAMPLES) -> Difference:
    """Each side has a row of per-question scores for each of its seeds."""
    sides = [np.atleast_2d(np.asarray(side, dtype=np.float64)) for side in (ours, theirs)]
    deltas = np.round(sides[0].mean(0) - sides[1].mean(0), 12)
    rng = np.random.default_rng(0)
    means = _resampled_means(deltas, resamples, rng)
    means = np.round(_add_seed_variance(means, float(deltas.mean()), sides, rng), 12)
    low, high = np.percentile(means, [2.5, 97.5])
    p = 2 * (min(int((means <= 0).sum()), int((means >= 0).sum())) + 1) / (resamples + 1)
    # A bootstrap is overconfident on a handful of questions. The sign test on the k that differ gives 2^(1-k).
    floor = 2.0 ** (1 - int(np.count_nonzero(deltas)))
    return Difference(mean=float(deltas.mean()), low=float(low), high=float(high), p=min(1.0, max(p, floor)))


def _resampled_means(values: Floats, resamples: int, rng: np.random.Generator) -> Floats:
    """Scores take few distinct values, so drawing how often each comes up is the same as drawing questions."""
    distinct, counts = np.unique(values, return_counts=True)
    sizes = np.diff([*range(0, resamples, _BATCH_SIZE), resamples])
    sums = [rng.multinomial(len(values), counts / len(values), size=size) @ distinct for size in sizes]
    return np.asarray(np.concatenate(sums) / len(values), dtype=np.float64)


def _seed_variances(scores: Floats) -> tuple[float, float]:
    """Return the variance of the mean over seeds, and its between-seed part, which resampling questions misses."""
    seeds, questions = scores.shape
    residuals = scores - scores.mean(0) - scores.mean(1, keepdims=True) + scores.mean()
    within = np.square(residuals).sum() / ((seeds - 1) * (questions - 1))
    total = float(scores.mean(1).var(ddof=1)) / seeds
    return total, max(0.0, round(total - float(within) / (questions * seeds), 18))


def _add_seed_variance(means: Floats, centre: float, sides: Sequence[Floats], rng: np.random.Generator) -> Floats:
    """Few seeds estimate their variance poorly, so the tails are Student's, as in Welch's test."""
    noise = [(*_seed_variances(side), len(side) - 1) for side in sides if min(side.shape) > 1]
    if not (added := sum(between for _, between, _ in noise)):
        return means
    dof = (means.var() + added) ** 2 / sum(total**2 / degrees for total, _, degrees in noise)
    deviations = means - centre + rng.normal(0, added**0.5, len(means))
    return np.asarray(centre + deviations * np.sqrt(dof / rng.chisquare(dof, len(means))), dtype=np.float64)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values to control the family-wise error rate (Holm, 1979)."""
    adjusted = [1.0] * len(p_values)
    highest = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = adjusted[index] = min(1.0, max(highest, (len(p_values) - rank) * p_values[index]))
    return adjusted
