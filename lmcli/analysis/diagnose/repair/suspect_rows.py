"""Rows that do not belong with the others, however well they hide each other.

Least trimmed squares gives a fit that they cannot pull. A forward search then takes back the other rows, the nearest
first. Each set of k rows left out on the way is given a variance of its own, τ², and a mean if that pays, so that the
deviance is (n - k) log s² + k log τ². It is charged 2 log C(n, k) + 2k for having been chosen. All of it is done in Q.
"""

import math
from collections.abc import Iterator

import numpy as np

from lmcli.analysis.diagnose.refit import Refit
from lmcli.analysis.diagnose.repair.change import Step, SuspectRows
from lmcli.core.types import Floats, Ints

_LARGEST_SHARE = 1 / 3
_RANDOM_STARTS = 24
_MOST_REFITS = 15
# A studentized residual.
_FAR = 3.5
# Times the mean leverage, in the fit to the other rows.
_ISOLATED = 10
_CONCENTRATION_STEPS = 4
# Multiplications that one step may take over all its starts.
_WORK = 5e6
# Pulls a direction that no row is left to decide back to the whole fit.
_RIDGE = 1e-8


def suspect_rows(fit: Refit) -> Step | None:
    q, e, most = fit.q.dense, fit.residuals, int(fit.df * _LARGEST_SHARE)
    if most < 1:
        return None
    sets = _forward_search(q, e, _trimmed(q, e, most))
    rows = min(sets, key=lambda each: each[0] + _charge(fit.n, len(each[1])))[1]
    return set_aside(fit, _without_echoes(fit, rows) if fit.mixes_rows else rows)


def _without_echoes(fit: Refit, rows: Ints) -> Ints:
    """The worst row, and those that stay far once the worse ones are gone. A level held fixed gives one row at most."""
    rows = rows[np.argsort(-np.abs(fit.residuals[rows]), kind="stable")]
    if len(keys := fit.sample.rows.level_keys) and not fit.sample.refits_levels:
        return rows[np.unique(fit.of_used(keys[0])[rows], return_index=True)[1]]
    kept, rest = [rows[0]], fit.without(fit.used[rows[:1]])
    for row in rows[1:_MOST_REFITS]:
        if abs(rest.measures.studentized_internal[rest.used.searchsorted(fit.used[row])]) > _FAR:
            kept, rest = [*kept, row], rest.without(fit.used[[row]])
    return np.array(kept)


def set_aside(fit: Refit, rows: Ints) -> Step:
    """`rows` are positions among those used."""
    rows, q, e = np.sort(rows), fit.q.dense, fit.residuals
    after = fit.without(fit.used[rows])
    change = _bic_change(fit.n, fit.rss, after.rss, _errors_without(q[:, rows], e[rows])[0])
    return Step(SuspectRows(tuple(fit.used[rows].tolist())), after, change, _charge(fit.n, len(rows)))


def are_isolated(fit: Refit, rows: Ints) -> bool:
    """Whether most of them lie far from all the other rows among the covariates."""
    leverage = _errors_without(fit.q.dense[:, rows], fit.residuals[rows])[1] - 1
    return bool(np.median(leverage) > _ISOLATED * fit.rank / fit.n)


def _charge(n: int, k: int) -> float:
    return 2 * (math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1) + k)


def _errors_without(q: Floats, e: Floats) -> tuple[Floats, Floats]:
    """Of some rows, by the fit to all the others: their errors, and those errors' variances over σ²."""
    solved = np.linalg.solve((1 + _RIDGE) * np.eye(len(q)) - q @ q.T, q)
    return e + (q @ e) @ solved, 1 + np.einsum("ij,ij->j", q, solved)


def _bic_change(n: int, total: float, left: float, errors: Floats) -> float:
    """From the residual sums of squares with some rows and without them, and those rows' errors."""
    k = len(errors)
    kept = max(left, 1e-7 * total) / (n - k)
    own, about_shift = (k * math.log(max(each, kept)) for each in (errors @ errors / k, errors.var()))
    own = min(own, about_shift + math.log(n)) if k > 2 else own
    return (n - k) * math.log(kept) + own - n * math.log(total / n) + math.log(n)


def _forward_search(q: Floats, e: Floats, rows: Ints) -> Iterator[tuple[float, Ints]]:
    total = float(e @ e)
    while len(rows):
        errors, variances = _errors_without(q[:, rows], e[rows])
        yield _bic_change(len(e), total, total - float(e[rows] @ errors), errors), rows
        rows = rows[np.argsort(errors**2 / variances, kind="stable")[max(len(rows) // 10, 1) :]]


def _trimmed(q: Floats, e: Floats, k: int) -> Ints:
    """The k rows that least trimmed squares leaves out, from concentration steps on several starts."""
    rank, n = q.shape
    distances = (q - np.median(q, axis=1, keepdims=True)) ** 2
    draws = np.random.default_rng(0).random((int(np.clip(_WORK / (n * rank**2 + 1), 0, _RANDOM_STARTS)), n))
    # The rows of small residual, the rows near the middle of the covariates, and a few rows at random.
    kept = np.vstack([_smallest(np.array([e**2, distances.sum(axis=0)]), n - k), _smallest(draws, rank + 1)])
    for _ in range(_CONCENTRATION_STEPS):
        inside = q * kept[:, None]
        shifts = np.linalg.solve(inside @ q.T + _RIDGE * np.eye(rank), (inside @ e)[..., None])[..., 0]
        squares = (e - shifts @ q) ** 2
        kept = _smallest(squares, n - k)
    return np.flatnonzero(~kept[(squares * kept).sum(axis=1).argmin()])


def _smallest(values: Floats, count: int) -> np.ndarray:
    """Marks so many in each row."""
    marks = np.zeros(values.shape, dtype=bool)
    np.put_along_axis(marks, values.argpartition(count - 1, axis=1)[:, :count], True, axis=1)
    return marks


def shape_score(fit: Refit) -> float:
    """The change in BIC if the errors were skewed or long-tailed by nature, with asinh((e - m)/s) normal.

    That is the rival account of far rows, and it has no repair."""
    e = fit.residuals
    low, middle, high = np.quantile(e, [0.1, 0.5, 0.9])
    width = high - low or e.std()
    centres = middle + width * np.array([-1, -0.5, -0.3, -0.15, 0, 0.15, 0.3, 0.5, 1])
    best = 0.0
    for scale in width * np.array([0.02, 0.06, 0.15, 0.3, 0.6]):
        z = (e - centres[:, None]) / scale
        deviances = len(e) * np.log(np.arcsinh(z).var(axis=1) * scale**2 / e.var()) + np.log1p(z**2).sum(axis=1)
        best = min(best, float(deviances.min()))
    return best + 2 * math.log(len(e))
