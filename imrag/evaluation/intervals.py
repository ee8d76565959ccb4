"""Percentile bootstrap over questions."""

from collections.abc import Sequence

import numpy as np

_RESAMPLES = 2000


def interval(values: Sequence[float]) -> tuple[float, float]:
    """A 95% interval for the mean."""
    sample = np.asarray(values, dtype=np.float64)
    rng = np.random.default_rng(0)
    means = [sample[rng.integers(len(sample), size=len(sample))].mean() for _ in range(_RESAMPLES)]
    low, high = np.percentile(means, [2.5, 97.5])
    return float(low), float(high)
