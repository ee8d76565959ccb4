"""Whether two systems differ: a bootstrap paired by question, and Holm's correction."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

_RESAMPLES = 10_000
_AT_ONCE = 500
SMALLEST_P = 2 / (_RESAMPLES + 1)


@dataclass(frozen=True, kw_only=True)
class Difference:
    mean: float
    low: float
    high: float
    """The 95% percentile interval."""
    p: float
    """Two-sided, and uncorrected."""


def difference(ours: ArrayLike, theirs: ArrayLike, *, resamples: int = _RESAMPLES) -> Difference:
    """Each side has a row of per-question scores for each of its seeds."""
    sides = [np.atleast_2d(np.asarray(side, dtype=np.float64)) for side in (ours, theirs)]
    gaps = np.round(sides[0].mean(0) - sides[1].mean(0), 12)
    rng = np.random.default_rng(0)
    means = _resampled_means(gaps, resamples, rng)
    means = np.round(_widened(means, float(gaps.mean()), sides, rng), 12)
    low, high = np.percentile(means, [2.5, 97.5])
    p = 2 * (min(int((means <= 0).sum()), int((means >= 0).sum())) + 1) / (resamples + 1)
    # A bootstrap is too sure of itself on a handful of questions. With k that differ, chance agrees once in 2^(k-1).
    floor = 2.0 ** (1 - int(np.count_nonzero(gaps)))
    return Difference(mean=float(gaps.mean()), low=float(low), high=float(high), p=min(1.0, max(p, floor)))


def _resampled_means(values: Floats, resamples: int, rng: np.random.Generator) -> Floats:
    """Scores take few distinct values, so drawing how often each comes up is the same as drawing questions."""
    distinct, counts = np.unique(values, return_counts=True)
    sizes = np.diff([*range(0, resamples, _AT_ONCE), resamples])
    sums = [rng.multinomial(len(values), counts / len(values), size=size) @ distinct for size in sizes]
    return np.asarray(np.concatenate(sums) / len(values), dtype=np.float64)


def _seed_variances(scores: Floats) -> tuple[float, float]:
    """The variance of the mean over seeds, and the part of it that resampling questions misses: luck on all of them."""
    seeds, questions = scores.shape
    residuals = scores - scores.mean(0) - scores.mean(1, keepdims=True) + scores.mean()
    within = np.square(residuals).sum() / ((seeds - 1) * (questions - 1))
    whole = float(scores.mean(1).var(ddof=1)) / seeds
    return whole, max(0.0, round(whole - float(within) / (questions * seeds), 18))


def _widened(means: Floats, centre: float, sides: Sequence[Floats], rng: np.random.Generator) -> Floats:
    """Adds each side's seed variance. Few seeds estimate it poorly, so the tails are Student's, as in Welch's test."""
    noise = [(*_seed_variances(side), len(side) - 1) for side in sides if min(side.shape) > 1]
    if not (added := sum(missed for _, missed, _ in noise)):
        return means
    freedom = (means.var() + added) ** 2 / sum(whole**2 / degrees for whole, _, degrees in noise)
    deviations = means - centre + rng.normal(0, added**0.5, len(means))
    return np.asarray(centre + deviations * np.sqrt(freedom / rng.chisquare(freedom, len(means))), dtype=np.float64)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted p-values (Holm, 1979): the chance of any false finding among them stays under the level used."""
    adjusted = [1.0] * len(p_values)
    highest = 0.0
    for rank, place in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = adjusted[place] = min(1.0, max(highest, (len(p_values) - rank) * p_values[place]))
    return adjusted
