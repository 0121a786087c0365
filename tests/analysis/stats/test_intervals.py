from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from benchmarks.interval_coverage import paired_coverage, suite_coverage
from contractbench.analysis.stats import intervals

tasks = st.lists(st.integers(1, 10).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n))), min_size=1)


@pytest.mark.parametrize(("passes", "runs"), [(0, 1), (3, 3), (2, 10), (29, 33), (0, 16)])
def test_intervals_agree_with_scipy_where_it_has_them(passes, runs):
    reference = binomtest(passes, runs)
    assert intervals.wilson(passes, runs) == pytest.approx(reference.proportion_ci(method="wilson"))
    one_run_each = intervals.clustered([1] * passes + [0] * (runs - passes), [1] * runs)
    assert one_run_each == pytest.approx(reference.proportion_ci(method="exact"))


def test_repeating_identical_runs_does_not_narrow_the_interval():
    once = intervals.clustered([1] * 29 + [0] * 4, [1] * 33)
    assert intervals.clustered([3] * 29 + [0] * 4, [3] * 33) == pytest.approx(once)
    assert once == pytest.approx((0.718, 0.966), abs=0.001)


@given(tasks)
def test_the_interval_has_width_and_holds_the_pass_rate(counts):
    passes, runs = zip(*counts, strict=True)
    low, high = intervals.clustered(passes, runs)
    assert 0 <= low <= sum(passes) / sum(runs) <= high <= 1
    assert high - low > 1 / len(runs) / 2


@pytest.mark.parametrize("size", [16, 33])
@pytest.mark.parametrize("k", [1, 3, 10])
def test_the_interval_covers_the_true_rate(size, k):
    random = np.random.default_rng(0)
    for rate in (0.02, 0.5, 0.98):
        for correlation in (0.05, 0.9):
            ours, width, _ = suite_coverage(random, size, k, rate, correlation, suites=400)
            assert ours > 0.935
            assert width < 0.52


def test_the_simulation_catches_an_interval_that_ignores_tasks():
    assert suite_coverage(np.random.default_rng(0), 33, 10, 0.5, 0.9, suites=400)[2] < 0.6


@pytest.mark.parametrize("broken", [0, 0.2])
def test_paired_intervals_cover_the_true_difference(broken):
    assert min(paired_coverage(np.random.default_rng(0), 16, 3, 0.7, broken, suites=300)) > 0.935


@pytest.mark.parametrize("k", [1, 2, 3, 4])
def test_pass_k_is_the_share_of_subsets_of_runs_that_pass(k):
    suite = [[1, 1, 0, 1], [0, 0, 0, 1, 0], [1, 1, 1, 1]]
    counts = [sum(task) for task in suite], [len(task) for task in suite]
    for estimate, rule in ((intervals.pass_hat, all), (intervals.pass_at, any)):
        shares = [np.mean([rule(subset) for subset in combinations(task, k)]) for task in suite]
        assert estimate(*counts, k) == pytest.approx(np.mean(shares))
        assert estimate(*counts, 5) is None


@given(st.integers(0, 25), st.integers(0, 25), st.integers(0, 300))
def test_the_paired_test_is_mcnemars_and_agrees_with_its_interval(better, worse, same):
    difference, (low, high), p_value = intervals.paired(better, worse, max(1, better + worse + same))
    assert p_value == pytest.approx(binomtest(better, better + worse).pvalue if better + worse else 1)
    assert -1 <= low <= difference <= high <= 1
    assert (p_value < 0.05) == (not low <= 0 <= high)


@given(tasks)
def test_the_clustered_test_agrees_with_its_interval(counts):
    _, (low, high), p_value = intervals.paired_by_task([2 * c - n for c, n in counts], [n for _, n in counts])
    assert (p_value < 0.05) == (not low <= 0 <= high)


def test_one_broken_task_says_little_about_other_tasks():
    assert intervals.paired(0, 10, 330).p_value < 0.01
    assert intervals.paired_by_task([-10] + [0] * 32, [10] * 33).p_value > 0.5


@pytest.mark.parametrize(("better", "worse", "pairs"), [(2, 5, 33), (0, 2, 33), (10, 6, 99)])
def test_the_runs_advised_show_the_difference_about_four_times_in_five(better, worse, pairs):
    advised = intervals.pairs_to_settle(better, worse, pairs)
    shares = np.array([better, worse, pairs - better - worse]) / pairs
    draws = np.random.default_rng(0).multinomial(advised, shares, 200).tolist()
    power = np.mean([x + y > 0 and binomtest(x, x + y).pvalue < 0.05 for x, y, _ in draws])
    assert 0.68 < power < 0.92


def test_holms_correction_keeps_the_order_of_the_p_values():
    assert intervals.holm([0.04, 0.01, 0.03, 0.005]) == pytest.approx([0.06, 0.03, 0.06, 0.02])
    assert (intervals.holm([0.6, 0.7]), intervals.holm([0.2]), intervals.holm([])) == ([1, 1], [0.2], [])
