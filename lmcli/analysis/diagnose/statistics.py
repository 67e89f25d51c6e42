"""The tests of a fit's assumptions, from the evidence of all its rows."""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass

import numpy as np

from lmcli.analysis.diagnose.curvature import CurvatureTerm
from lmcli.analysis.diagnose.evidence import E_SQUARED, FITTED, ONE, SAMPLE_ROWS, E, Evidence
from lmcli.analysis.diagnose.row_set import RowSet
from lmcli.core.cholesky import cholesky
from lmcli.core.tails import SMALLEST_P, chi2_p_value, t_p_value
from lmcli.core.types import Floats
from lmcli.estimators.projection import RowProjector
from lmcli.estimators.solution import Solution
from lmcli.formula.syntax import label
from lmcli.inference.wald import FTest

# Of an added column's sum of squares: with less than this left, the model already spans it.
_SPANNED = 1e-10


@dataclass(frozen=True)
class Statistic:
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


def shape(evidence: Evidence) -> tuple[float, float]:
    """The residuals' skewness and excess kurtosis."""
    moments = evidence.moments.products / evidence.moments.products[ONE, ONE]
    mean, square, cube, fourth = moments[ONE, E], moments[E, E], moments[E, E_SQUARED], moments[E_SQUARED, E_SQUARED]
    variance = square - mean**2
    if variance <= 1e-12:
        return math.nan, math.nan
    skewness = (cube - 3 * mean * square + 2 * mean**3) / variance**1.5
    return float(skewness), float((fourth - 4 * mean * cube + 6 * mean**2 * square - 3 * mean**4) / variance**2 - 3)


def normality(solution: Solution, evidence: Evidence, sample: RowSet) -> list[Statistic]:
    skewness, kurtosis = shape(evidence)
    value = solution.n * (skewness**2 / 6 + kurtosis**2 / 24)
    found = [Statistic("normality", "jarque_bera", None, value, chi2_p_value(value, 2))]
    if solution.n <= SAMPLE_ROWS:
        found.insert(
            0,
            Statistic(
                "normality", "shapiro_wilk", None, *shapiro_wilk(sample.measures(evidence.scale).studentized_internal)
            ),
        )
    return found


def shapiro_wilk(values: Floats) -> tuple[float, float]:
    from scipy.stats import shapiro  # slow to import

    values = values[~np.isnan(values)][:SAMPLE_ROWS]
    if len(values) < 3 or np.ptp(values) < 1e-9 * np.abs(values).max():
        return math.nan, math.nan
    with warnings.catch_warnings(action="ignore"):
        statistic, p_value = shapiro(values)
    return float(statistic), max(float(p_value), SMALLEST_P)


def linearity(
    solution: Solution, evidence: Evidence, projector: RowProjector, curves: list[CurvatureTerm]
) -> list[Statistic]:
    """Sizes are shares of the residual sum of squares."""
    projected, whole, by_e = (
        projector.in_q(evidence.curvature.by_q),
        evidence.curvature.squares,
        evidence.curvature.by_e,
    )
    left, df = whole - (projected**2).sum(axis=0), solution.df_residual
    found = []
    for at, curve in enumerate(curves):
        term = label(solution.design.basis.recipe.variables[curve.variable])
        test = "curvature" if curve.power == 2 else "higher_power"
        if left[at] <= _SPANNED * whole[at]:
            found.append(Statistic("linearity", test, term))
            continue
        share = by_e[at] ** 2 / left[at] / df
        f, p_value = _added_test(share, 1, df)
        found.append(Statistic("linearity", test, term, math.copysign(f**0.5, by_e[at]), p_value, share))

    mixed = evidence.curvature.square_by_cube - projected[:, -2] @ projected[:, -1]
    powers = cholesky(np.array([[left[-2], mixed], [mixed, left[-1]]]), _SPANNED * whole[-2:])
    count = int(powers.kept.sum()) if solution.explained > solution.noise**2 else 0
    share = float(((by_e[-2:] @ powers.r_inverse) ** 2).sum()) / df
    return [*found, Statistic("linearity", "reset", None, *_added_test(share, count, df), share)]


def _added_test(share: float, columns: int, df: int) -> tuple[float, float]:
    """F and p for columns that would remove a share of the residual sum of squares."""
    if not 0 < columns < df:
        return math.nan, math.nan
    if share > 1 - 1e-12:
        return math.nan, SMALLEST_P
    test = FTest.of(share / ((1 - share) / (df - columns)), columns, df - columns)
    return test.statistic, test.p_value


def variance(solution: Solution, evidence: Evidence, projector: RowProjector) -> list[Statistic]:
    """Sizes are the standard deviation of the predicted variance over its mean, less what chance gives."""
    moments, n = evidence.moments.products, solution.n
    centred = moments - np.outer(moments[ONE], moments[ONE]) / n

    def test(term: str, explained: float, df: int) -> Statistic:
        if not df or centred[E_SQUARED, E_SQUARED] <= 1e-12 * moments[E_SQUARED, E_SQUARED]:
            return Statistic("variance", "breusch_pagan", term)
        value = n * explained / centred[E_SQUARED, E_SQUARED]
        size = (max(explained - df * centred[E_SQUARED, E_SQUARED] / n, 0) / n) ** 0.5 / (moments[ONE, E_SQUARED] / n)
        return Statistic("variance", "breusch_pagan", term, value, chi2_p_value(value, df), size)

    totals, _, by_squares, _ = projector.in_q(evidence.moments.by_q).T
    gram = np.eye(solution.rank) if evidence.moments.q_by_q is None else projector.meat_in_q(evidence.moments.q_by_q)
    columns = cholesky(np.block([[n, totals], [totals[:, None], gram]]), 1e-9 * np.r_[n, gram.diagonal()])
    effects = (np.r_[moments[ONE, E_SQUARED], by_squares] @ columns.r_inverse)[1:]
    varies = solution.explained > solution.noise**2 and centred[FITTED, FITTED] > 1e-12 * moments[FITTED, FITTED]
    return [
        test("covariates", float(effects @ effects), int(columns.kept.sum()) - 1),
        test("fitted", centred[E_SQUARED, FITTED] ** 2 / centred[FITTED, FITTED] if varies else 0, int(varies)),
    ]


def outliers(solution: Solution, evidence: Evidence) -> list[Statistic]:
    measures = evidence.notable.measures(evidence.scale)
    worst = int(np.nanargmax(np.abs(measures.studentized_internal)))
    p_value = min(solution.n * float(deletion_p_values(evidence)[worst]), 1)
    return [Statistic("outliers", "bonferroni", None, float(measures.studentized_external[worst]), p_value)]


def deletion_p_values(evidence: Evidence) -> Floats:
    """Of the notable rows, unadjusted. A row without which the fit is exact is as far out as can be."""
    measures = evidence.notable.measures(evidence.scale)
    p_values = t_p_value(measures.studentized_external, evidence.scale.df - 1)
    return np.where(np.isnan(p_values) & (measures.leverage < 1), SMALLEST_P, p_values)


def autocorrelation(solution: Solution, evidence: Evidence, projector: RowProjector) -> list[Statistic]:
    """The size is the correlation of neighbours."""
    lagged, total = evidence.lagged, solution.df_residual
    if lagged is None:
        return []
    durbin_watson = 2 - (2 * lagged.by_e + lagged.first_e**2 + lagged.last_e**2) / total
    left = total - lagged.last_e**2 - (projector.in_q(lagged.by_q) ** 2).sum()
    value = solution.n * lagged.by_e**2 / left / total if left > _SPANNED * total else math.nan
    return [
        Statistic("autocorrelation", "durbin_watson", None, float(durbin_watson)),
        Statistic("autocorrelation", "breusch_godfrey", None, value, chi2_p_value(value, 1), lagged.by_e / total),
    ]


def ar1_error_inflation(correlation: float) -> float:
    """How many times as large the standard error of a slowly changing term is, if neighbours correlate so."""
    correlation = min(max(correlation, -0.999), 0.999)
    return ((1 + correlation) / (1 - correlation)) ** 0.5
