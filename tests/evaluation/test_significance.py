import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from imrag.evaluation.intervals import auc_with_interval, interval
from imrag.evaluation.significance import difference, holm


def system(rng, hardness, seeds=1, spread=0.0, lead=0.0):
    """Right or wrong on each question. Systems share the questions' hardness, and each seed has its own luck."""
    odds = lead - hardness + rng.normal(0, spread, (seeds, 1))
    return (rng.random(odds.shape) < 1 / (1 + np.exp(-odds))).astype(float)


@pytest.mark.parametrize("partial_credit", [False, True])
@pytest.mark.parametrize("lead", [0.0, 0.2, 0.4])
def test_intervals_and_p_values_agree_with_scipy(lead, partial_credit):
    rng = np.random.default_rng(1)
    hardness = rng.normal(0, 2, 500)
    ours, theirs = system(rng, hardness, lead=lead)[0], system(rng, hardness)[0]
    if partial_credit:
        ours, theirs = (np.maximum(side, rng.choice([0, 0.4, 2 / 3], 500)) for side in (ours, theirs))
    found = difference(ours, theirs, resamples=40_000)
    reference = stats.bootstrap(
        (ours, theirs),
        lambda a, b, axis: (a - b).mean(axis),
        paired=True,
        method="percentile",
        n_resamples=40_000,
        batch=2000,
        random_state=0,
    )
    assert (found.low, found.high) == pytest.approx(tuple(reference.confidence_interval), abs=0.003)
    drawn = reference.bootstrap_distribution.round(12)
    assert found.p == pytest.approx(min(1, 2 * min((drawn <= 0).mean(), (drawn >= 0).mean())), abs=0.004, rel=0.05)
    assert found.p == pytest.approx(stats.ttest_rel(ours, theirs).pvalue, abs=0.005, rel=0.2)
    alone = stats.bootstrap((ours,), np.mean, method="percentile", random_state=0).confidence_interval
    assert interval(ours) == pytest.approx(tuple(alone), abs=0.005)


def test_where_seeds_are_the_only_noise_it_is_welchs_test():
    ours, theirs = [0.52, 0.58, 0.61], [0.45, 0.47, 0.53, 0.50]
    found = difference(*(np.tile(np.array(side)[:, None], 100) for side in (ours, theirs)), resamples=100_000)
    welch = stats.ttest_ind(ours, theirs, equal_var=False)
    assert found.p == pytest.approx(welch.pvalue, rel=0.05)
    assert (found.low, found.high) == pytest.approx(tuple(welch.confidence_interval()), abs=0.002)


def share_found(trials, seeds=1, spread=0.0, lead=0.0, pooled=False):
    rng = np.random.default_rng(0)
    found = 0
    for _ in range(trials):
        hardness = rng.normal(0, 2, 500)
        sides = system(rng, hardness, seeds, spread, lead), system(rng, hardness, seeds, spread)
        found += difference(*(side.mean(0) if pooled else side for side in sides), resamples=1000).p < 0.05
    print(f"{found / trials:.1%} of {trials}: {seeds=} {spread=} {lead=} {pooled=}")
    return found / trials


def test_equal_systems_differ_about_one_time_in_twenty_and_unequal_ones_are_found():
    assert 0.035 < share_found(2000) < 0.065
    assert share_found(100, lead=0.6) > 0.8


def test_a_lucky_seed_is_not_taken_for_a_better_system():
    assert 0.03 < share_found(1000, seeds=3, spread=0.3) < 0.07
    assert share_found(500, seeds=3) < 0.05
    assert share_found(200, seeds=3, spread=0.3, pooled=True) > 0.3


def test_a_handful_of_questions_proves_no_more_than_the_sign_test():
    assert difference([1, 1, 1], [0, 0, 0]).p == stats.binomtest(3, 3).pvalue
    same = difference([1, 0.1 + 0.2, 0], [1, 0.3, 0])
    assert (same.mean, same.low, same.high, same.p) == (0, 0, 0, 1)


def test_holm_by_hand():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.6]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.6])


@given(st.lists(st.floats(0, 1), max_size=8))
def test_holm_lies_between_no_correction_and_bonferronis(p_values):
    assert all(p <= q <= min(1, len(p_values) * p) for p, q in zip(p_values, holm(p_values), strict=True))


@pytest.mark.parametrize("seed", range(3))
def test_auc_agrees_with_scipy_and_its_interval_counts_questions_not_cases(seed):
    rng = np.random.default_rng(seed)
    truths = rng.random(40) < 0.4
    scores = np.round(rng.normal(size=40) + truths)
    area, low, high = auc_with_interval(range(40), list(truths), list(scores))
    u = stats.mannwhitneyu(scores[truths], scores[~truths]).statistic
    assert area == pytest.approx(u / truths.sum() / (~truths).sum())
    assert low < area < high
    assert auc_with_interval([*range(40)] * 3, [*truths] * 3, [*scores] * 3) == pytest.approx((area, low, high))
    assert auc_with_interval([1, 2], [True, True], [0.1, 0.2]) is None
