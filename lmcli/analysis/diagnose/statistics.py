"""The tests of a fit's assumptions, from the evidence of all its rows."""

from __future__ import annotations

import math

import numpy as np

from lmcli.analysis.diagnose.grouping import GroupSums
from lmcli.analysis.diagnose.measures import Measures
from lmcli.analysis.diagnose.residual_sums import E_SQUARED, FITTED, ONE, E, ResidualSums
from lmcli.core.cholesky import cholesky
from lmcli.core.shapiro_wilk import MOST_VALUES, shapiro_wilk
from lmcli.core.tails import SMALLEST_P, chi2_p_value, t_p_value
from lmcli.core.types import Floats
from lmcli.formula.syntax import label
from lmcli.frozen import Frozen
from lmcli.inference.wald import FTest

# Of an added column's sum of squares: with less than this left, the model already spans it.
SPANNED = 1e-10
_SKEWNESS_PER_KURTOSIS = 0.375


class Statistic(Frozen):
    """`size` measures the departure in a way that does not grow with the rows."""

    check: str
    test: str
    term: str | None = None
    value: float = math.nan
    p_value: float = math.nan
    size: float = math.nan

    @property
    def ran(self) -> bool:
        return not math.isnan(self.p_value)


def shape(sums: ResidualSums) -> tuple[float, float]:
    """The residuals' skewness and excess kurtosis."""
    moments = sums.moments.products / sums.n
    mean, square, cube, fourth = moments[ONE, E], moments[E, E], moments[E, E_SQUARED], moments[E_SQUARED, E_SQUARED]
    variance = square - mean**2
    if variance <= 1e-12:
        return math.nan, math.nan
    skewness = (cube - 3 * mean * square + 2 * mean**3) / variance**1.5
    return float(skewness), float((fourth - 4 * mean * cube + 6 * mean**2 * square - 3 * mean**4) / variance**2 - 3)


def departure_from_normal(skewness: float, kurtosis: float) -> float:
    """In units of skewness."""
    return max(abs(skewness), kurtosis * _SKEWNESS_PER_KURTOSIS)


def normality(sums: ResidualSums, studentized: Floats) -> list[Statistic]:
    """`studentized` are those of all the rows, if Shapiro-Wilk can take them."""
    skewness, kurtosis = shape(sums)
    value, size = sums.n * (skewness**2 / 6 + kurtosis**2 / 24), departure_from_normal(skewness, kurtosis)
    found = [Statistic("normality", "jarque_bera", None, value, chi2_p_value(value, 2), size)]
    if sums.n > MOST_VALUES:
        return found
    w, p_value = shapiro_wilk(studentized[~np.isnan(studentized)])
    return [Statistic("normality", "shapiro_wilk", None, w, p_value, size), *found]


def linearity(sums: ResidualSums, df: int) -> list[Statistic]:
    """Sizes are shares of the residual sum of squares."""
    projected, whole, by_e = sums.curvature.by_q, sums.curvature.squares, sums.curvature.by_e
    left = whole - (projected**2).sum(axis=0)
    found = []
    for at, curve in enumerate(sums.curvature.terms):
        term = label(curve.covariate)
        test = "curvature" if curve.power == 2 else "higher_power"
        if left[at] <= SPANNED * whole[at]:
            found.append(Statistic("linearity", test, term))
            continue
        share = by_e[at] ** 2 / left[at] / df
        f, p_value = added_test(share, 1, df)
        found.append(Statistic("linearity", test, term, math.copysign(f**0.5, by_e[at]), p_value, share))

    mixed = sums.curvature.square_by_cube - projected[:, -2] @ projected[:, -1]
    powers = cholesky(np.array([[left[-2], mixed], [mixed, left[-1]]]), SPANNED * whole[-2:])
    count = int(powers.kept.sum())
    share = float(((by_e[-2:] @ powers.r_inverse) ** 2).sum()) / df
    return [*found, Statistic("linearity", "reset", None, *added_test(share, count, df), share)]


def added_test(share: float, columns: int, df: int) -> tuple[float, float]:
    """F and p for columns that would remove a share of the residual sum of squares."""
    if not 0 < columns < df:
        return math.nan, math.nan
    if share > 1 - 1e-12:
        return math.nan, SMALLEST_P
    test = FTest.of(share / ((1 - share) / (df - columns)), columns, df - columns)
    return test.statistic, test.p_value


def variance(sums: ResidualSums) -> list[Statistic]:
    """Sizes are the standard deviation of the predicted variance over its mean, less what chance gives."""
    moments, n = sums.moments.products, sums.n
    centred = moments - np.outer(moments[ONE], moments[ONE]) / n

    def test(term: str, explained: float, df: int) -> Statistic:
        if not df or centred[E_SQUARED, E_SQUARED] <= 1e-12 * moments[E_SQUARED, E_SQUARED]:
            return Statistic("variance", "breusch_pagan", term)
        value = n * explained / centred[E_SQUARED, E_SQUARED]
        size = (max(explained - df * centred[E_SQUARED, E_SQUARED] / n, 0) / n) ** 0.5 / (moments[ONE, E_SQUARED] / n)
        return Statistic("variance", "breusch_pagan", term, value, chi2_p_value(value, df), size)

    totals, _, by_squares, _ = sums.moments.by_q.T
    gram = np.eye(len(totals)) if sums.moments.q_by_q is None else sums.moments.q_by_q.whole()
    columns = cholesky(np.block([[n, totals], [totals[:, None], gram]]), 1e-9 * np.r_[n, gram.diagonal()])
    effects = (np.r_[moments[ONE, E_SQUARED], by_squares] @ columns.r_inverse)[1:]
    varies = centred[FITTED, FITTED] > 1e-12 * moments[FITTED, FITTED]
    return [
        test("covariates", float(effects @ effects), int(columns.kept.sum()) - 1),
        test("fitted", centred[E_SQUARED, FITTED] ** 2 / centred[FITTED, FITTED] if varies else 0, int(varies)),
    ]


def outliers(measures: Measures, n: int) -> list[Statistic]:
    worst = int(np.nanargmax(np.abs(measures.studentized_internal)))
    p_value = min(n * float(deletion_p_values(measures)[worst]), 1)
    return [Statistic("outliers", "bonferroni", None, float(measures.studentized_external[worst]), p_value)]


def deletion_p_values(measures: Measures) -> Floats:
    """Of the notable rows, unadjusted. A row without which the fit is exact is as far out as can be."""
    p_values = t_p_value(measures.studentized_external, measures.scale.df - 1)
    return np.where(np.isnan(p_values) & (measures.leverage < 1), SMALLEST_P, p_values)


def autocorrelation(sums: ResidualSums, df: int) -> list[Statistic]:
    """The size is the correlation of neighbours."""
    lagged, total = sums.lagged, df
    if lagged is None:
        return []
    if not lagged.pairs:
        return [Statistic("autocorrelation", "breusch_godfrey", None, math.nan)]
    left, correlation = lagged.squares - (lagged.by_q**2).sum(), lagged.by_e / total * sums.n / (lagged.pairs + 1)
    value = sums.n * lagged.by_e**2 / left / total if left > SPANNED * total else math.nan
    return [
        Statistic("autocorrelation", "durbin_watson", None, float(lagged.differences / total)),
        Statistic(
            "autocorrelation", "breusch_godfrey", None, value, chi2_p_value(value, 1), min(max(correlation, -1), 1)
        ),
    ]


def grouping(groups: GroupSums | None, share_free: float) -> list[Statistic]:
    """A one-way analysis of variance of the residuals. The size is the correlation within a group.

    `share_free` is the model's residual degrees of freedom over its rows."""
    if groups is None or len(groups.keys) < 2:
        return []
    n, count, products = groups.counts.sum(), len(groups.keys), groups.products
    between, df = float((products[0, -1] ** 2 / products[0, 0]).sum()), round(n * share_free)
    if n == count or not products[-1, -1].any():
        return []
    f, p_value = added_test(between / products[-1, -1].sum(), count - 1, df)
    size = (n - groups.rows_per_group) / (count - 1)
    correlation = 1.0 if math.isnan(f) else (f - 1) / (f - 1 + size)
    return [Statistic("grouping", "intraclass", None, f, p_value, correlation)]


def ar1_error_inflation(correlation: float) -> float:
    """How many times as large the standard error of a slowly changing term is, if neighbours correlate so."""
    correlation = min(max(correlation, -0.999), 0.999)
    return ((1 + correlation) / (1 - correlation)) ** 0.5
