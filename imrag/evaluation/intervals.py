"""Gives a mean or an AUC its 95% interval, by a percentile bootstrap over questions."""

import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import scipy  # It imports scipy.stats only on first use, which spares most commands a second.


def interval(values: Sequence[Any], statistic: Callable[..., Any] = np.mean) -> tuple[float, float]:
    """Resamples on which the statistic is NaN are left out."""
    if len(values) == 1:  # SciPy wants two or more.
        return float(statistic(values)), float(statistic(values))
    rng = np.random.default_rng(0)
    with warnings.catch_warnings(action="ignore", category=scipy.stats.DegenerateDataWarning):
        result = scipy.stats.bootstrap((values,), statistic, n_resamples=2000, batch=20, method="percentile", rng=rng)
    low, high = np.nanpercentile(result.bootstrap_distribution, [2.5, 97.5])
    return float(low), float(high)


def auc_with_interval(
    questions: Sequence[Hashable], truths: Sequence[bool], scores: Sequence[float]
) -> tuple[float, float, float] | None:
    """Whole questions are resampled, since their cases are not independent. With one class only, there is no AUC."""
    if len(set(truths)) < 2:
        return None
    truth, score = np.asarray(truths, dtype=bool), np.asarray(scores, dtype=np.float64)
    cases: dict[Hashable, list[int]] = {}
    for index, question in enumerate(questions):
        cases.setdefault(question, []).append(index)
    groups = [np.asarray(group) for group in cases.values()]

    def auc(resample: Sequence[int]) -> float:
        rows = np.concatenate([groups[index] for index in resample])
        positives, negatives = truth[rows].sum(), (~truth[rows]).sum()
        # This is the Mann-Whitney U, without the p-value that `mannwhitneyu` would work out for each resample.
        u = scipy.stats.rankdata(score[rows])[truth[rows]].sum() - positives * (positives + 1) / 2
        return float(u / (positives * negatives)) if positives and negatives else np.nan

    return auc(range(len(groups))), *interval(range(len(groups)), auc)
