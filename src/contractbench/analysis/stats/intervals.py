"""Intervals and tests. `docs/statistics.md` states the methods and their measured coverage."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, betaincinv

TAIL = 0.025
SIGNIFICANT = 2 * TAIL
_Z = 1.959963984540054
_Z_POWER = 0.8416212335729143
"""The normal quantile for a power of 80%."""


class Interval(NamedTuple):
    low: float
    high: float


class Estimate(NamedTuple):
    """A difference of pass rates, with its 95% interval and its two-sided p-value."""

    difference: float
    interval: Interval
    p_value: float


def wilson(passes: float, runs: float) -> Interval:
    """The 95% interval for one task's pass rate."""
    centre = (passes + _Z**2 / 2) / (runs + _Z**2)
    half = _Z * math.sqrt(passes * (runs - passes) / runs + _Z**2 / 4) / (runs + _Z**2)
    return Interval(0.0 if passes == 0 else centre - half, 1.0 if passes == runs else centre + half)


def clustered(passes: Sequence[float], runs: Sequence[int]) -> Interval:
    """The 95% interval for a suite's pass rate, given each task's passes and runs.

    The task is the sampling unit. Each end allows for one unseen task that always fails or always passes.
    With one run a task, this is the Clopper-Pearson interval.
    """
    low, high = _with_unseen_task(passes, runs, 0), _with_unseen_task(passes, runs, 1)
    return Interval(
        float(betaincinv(*low, TAIL)) if low else 0.0, float(betaincinv(*high, 1 - TAIL)) if high else 1.0
    )


def _with_unseen_task(passes: Sequence[float], runs: Sequence[int], rate: int) -> tuple[float, float] | None:
    """The Beta distribution that matches a Bayesian bootstrap over the tasks plus one more at `rate`.

    It has the bootstrap's mean and variance. None if every task is at `rate` already.
    """
    if sum(passes) == rate * sum(runs):
        return None
    # Tasks are weighted by their runs, and the weights add up to the effective number of tasks.
    scale = sum(runs) / sum(n * n for n in runs)
    tasks = [(n * scale, c / n) for c, n in zip(passes, runs, strict=True)] + [(1.0, rate)]
    total = sum(weight for weight, _ in tasks)
    mean = sum(weight * value for weight, value in tasks) / total
    variance = sum(weight * (value - mean) ** 2 for weight, value in tasks) / total / (total + 1)
    size = mean * (1 - mean) / variance - 1
    return mean * size, (1 - mean) * size


def pass_hat(passes: Sequence[int], runs: Sequence[int], k: int) -> float | None:
    """pass^k, the chance that k runs of a task all pass. None if some task has fewer than k runs."""
    if k > min(runs):
        return None
    return sum(math.comb(c, k) / math.comb(n, k) for c, n in zip(passes, runs, strict=True)) / len(runs)


def pass_at(passes: Sequence[int], runs: Sequence[int], k: int) -> float | None:
    """pass@k, the chance that at least one of k runs of a task passes."""
    all_miss = pass_hat([n - c for c, n in zip(passes, runs, strict=True)], runs, k)
    return None if all_miss is None else 1 - all_miss


def paired(better: int, worse: int, pairs: int) -> Estimate:
    """The difference on a fixed set of tasks: McNemar's exact test, and the interval that agrees with it."""
    interval = Interval(_paired_low(better, worse, pairs), 0.0 - _paired_low(worse, better, pairs))
    return Estimate((better - worse) / pairs, interval, mcnemar(better, worse))


def mcnemar(better: int, worse: int) -> float:
    fewer, more = sorted((better, worse))
    return min(1.0, 2 * float(betainc(more, fewer + 1, 0.5))) if more else 1.0


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction. The chance of any false alarm at 5% is then at most 5%, whatever the dependence."""
    corrected, highest = list(p_values), 0.0
    for place, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        corrected[index] = highest = min(1.0, max(highest, (len(p_values) - place) * p_values[index]))
    return corrected


def _paired_low(better: int, worse: int, pairs: int) -> float:
    """A quantile of the Bayesian bootstrap over the pairs and one more that got worse.

    The difference is S(2B - 1), where S is the share of pairs that differ and B the share of those that got
    better. The two are independent and Beta-distributed, so S can be summed out on a grid.
    """
    from scipy.optimize import brentq

    differing, same = better + worse + 1, pairs - better - worse
    if not better:
        return -float(betaincinv(differing, same, 1 - TAIL)) if same else -1.0
    shares = betaincinv(differing, same, (np.arange(400) + 0.5) / 400) if same else np.ones(1)

    def beyond_tail(difference: float) -> float:
        return float(betainc(better, worse + 1, np.clip((1 + difference / shares) / 2, 0, 1)).mean()) - TAIL

    return float(brentq(beyond_tail, -1, 1))


def paired_by_task(gains: Sequence[int], pairs: Sequence[int]) -> Estimate:
    """The difference with the task as the unit, given each task's net gain in passes and its pairs."""
    shifted = [(gain + n) / 2 for gain, n in zip(gains, pairs, strict=True)]
    low, high = clustered(shifted, pairs)
    worst, best = _with_unseen_task(shifted, pairs, 0), _with_unseen_task(shifted, pairs, 1)
    tails = (betainc(*worst, 0.5) if worst else 1, betainc(best[1], best[0], 0.5) if best else 1)
    return Estimate(
        sum(gains) / sum(pairs), Interval(2 * low - 1, 2 * high - 1), min(1.0, 2 * float(min(tails)))
    )


def pairs_to_settle(better: int, worse: int, pairs: int) -> int | None:
    """Roughly how many pairs detect the observed difference with 80% power. None if there is none."""
    if better == worse:
        return None
    differing, gap = (better + worse) / pairs, abs(better - worse) / pairs
    normal = ((_Z * math.sqrt(differing) + _Z_POWER * math.sqrt(differing - gap**2)) / gap) ** 2
    return math.ceil(normal + 1 / gap)  # The second term corrects for continuity.
