"""The area under the ROC curve, with a bootstrap over questions, since one question's cases are not independent."""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

_RESAMPLES = 2000


def _auc(truths: NDArray[np.bool_], scores: NDArray[np.float64]) -> float:
    """The chance that a positive outscores a negative, a tie counting as half."""
    positives, negatives = int(truths.sum()), int((~truths).sum())
    return float((rankdata(scores)[truths].sum() - positives * (positives + 1) / 2) / (positives * negatives))


def auc_with_interval(
    questions: Sequence[Hashable], truths: Sequence[bool], scores: Sequence[float]
) -> tuple[float, float, float] | None:
    """With a 95% interval. None unless there are both positives and negatives."""
    if len(set(truths)) < 2:
        return None
    truth, score = np.asarray(truths, dtype=bool), np.asarray(scores, dtype=np.float64)
    places: dict[Hashable, list[int]] = {}
    for place, question in enumerate(questions):
        places.setdefault(question, []).append(place)
    groups, rng = [np.asarray(group) for group in places.values()], np.random.default_rng(0)
    draws = (
        np.concatenate([groups[i] for i in rng.integers(len(groups), size=len(groups))]) for _ in range(_RESAMPLES)
    )
    areas = [_auc(truth[rows], score[rows]) for rows in draws if 0 < truth[rows].sum() < len(rows)]
    low, high = np.percentile(areas, [2.5, 97.5])
    return _auc(truth, score), float(low), float(high)
