"""The tests of a fit's assumptions, from the evidence of all its rows."""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass

import numpy as np

from lmcli.analysis.diagnose.evidence import SAMPLE_ROWS, Bend, Evidence
from lmcli.analysis.diagnose.row_set import RowSet
from lmcli.core.cholesky import cholesky
from lmcli.core.tails import SMALLEST_P, chi2_p_value, f_p_value, t_p_value
from lmcli.core.types import Floats
from lmcli.estimation.fit import Fit
from lmcli.estimation.rows import Lens
from lmcli.formula.syntax import label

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
    moments = evidence["moments"] / evidence["moments"][0, 0]
    mean, square, cube, fourth = moments[0, 1], moments[1, 1], moments[1, 2], moments[2, 2]
    variance = square - mean**2
    if variance <= 1e-12:
        return math.nan, math.nan
    skewness = (cube - 3 * mean * square + 2 * mean**3) / variance**1.5
    return float(skewness), float((fourth - 4 * mean * cube + 6 * mean**2 * square - 3 * mean**4) / variance**2 - 3)


def normality(fit: Fit, evidence: Evidence, sample: RowSet) -> list[Statistic]:
    skewness, kurtosis = shape(evidence)
    value = fit.n * (skewness**2 / 6 + kurtosis**2 / 24)
    found = [Statistic("normality", "jarque_bera", None, value, chi2_p_value(value, 2))]
    if fit.n <= SAMPLE_ROWS:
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


def linearity(fit: Fit, evidence: Evidence, lens: Lens, bends: list[Bend]) -> list[Statistic]:
    """Sizes are shares of the residual sum of squares."""
    projected, whole, by_errors = (
        lens.in_q(evidence["added by features"]),
        evidence["added squares"],
        evidence["added by errors"],
    )
    left, df = whole - (projected**2).sum(axis=0), fit.df_residual
    found = []
    for at, bend in enumerate(bends):
        term = label(fit.design.basis.recipe.variables[bend.variable])
        test = "curvature" if bend.power == 2 else "higher_power"
        if left[at] <= _SPANNED * whole[at]:
            found.append(Statistic("linearity", test, term))
            continue
        share = by_errors[at] ** 2 / left[at] / df
        f, p_value = _added_test(share, 1, df)
        found.append(Statistic("linearity", test, term, math.copysign(f**0.5, by_errors[at]), p_value, share))

    mixed = evidence["square by cube"] - projected[:, -2] @ projected[:, -1]
    powers = cholesky(np.array([[left[-2], mixed], [mixed, left[-1]]]), _SPANNED * whole[-2:])
    count = int(powers.strong.sum()) if fit.explained > fit.noise**2 else 0
    share = float(((by_errors[-2:] @ powers.inverse) ** 2).sum()) / df
    return [*found, Statistic("linearity", "reset", None, *_added_test(share, count, df), share)]


def _added_test(share: float, columns: int, df: int) -> tuple[float, float]:
    """F and p for columns that would remove a share of the residual sum of squares."""
    if not 0 < columns < df:
        return math.nan, math.nan
    if share > 1 - 1e-12:
        return math.nan, SMALLEST_P
    f = share / columns / ((1 - share) / (df - columns))
    return f, f_p_value(f, columns, df - columns)


def variance(fit: Fit, evidence: Evidence, lens: Lens) -> list[Statistic]:
    """Sizes are the standard deviation of the predicted variance over its mean, less what chance gives."""
    moments, n = evidence["moments"], fit.n
    centred = moments - np.outer(moments[0], moments[0]) / n

    def test(term: str, explained: float, df: int) -> Statistic:
        if not df or centred[2, 2] <= 1e-12 * moments[2, 2]:
            return Statistic("variance", "breusch_pagan", term)
        value = n * explained / centred[2, 2]
        size = (max(explained - df * centred[2, 2] / n, 0) / n) ** 0.5 / (moments[0, 2] / n)
        return Statistic("variance", "breusch_pagan", term, value, chi2_p_value(value, df), size)

    totals, _, by_squares, _ = lens.in_q(evidence["moments by features"]).T
    gram = np.eye(fit.rank) if evidence.unweighted is None else lens.scatter_in_q(evidence.unweighted)
    columns = cholesky(np.block([[n, totals], [totals[:, None], gram]]), 1e-9 * np.r_[n, gram.diagonal()])
    effects = (np.r_[moments[0, 2], by_squares] @ columns.inverse)[1:]
    varies = fit.explained > fit.noise**2 and centred[3, 3] > 1e-12 * moments[3, 3]
    return [
        test("covariates", float(effects @ effects), int(columns.strong.sum()) - 1),
        test("fitted", centred[2, 3] ** 2 / centred[3, 3] if varies else 0, int(varies)),
    ]


def outliers(fit: Fit, evidence: Evidence) -> list[Statistic]:
    measures = evidence.notable.measures(evidence.scale)
    worst = int(np.nanargmax(np.abs(measures.studentized_internal)))
    p_value = min(fit.n * float(deletion_p_values(evidence)[worst]), 1)
    return [Statistic("outliers", "bonferroni", None, float(measures.studentized_external[worst]), p_value)]


def deletion_p_values(evidence: Evidence) -> Floats:
    """Of the notable rows, unadjusted. A row without which the fit is exact is as far out as can be."""
    measures = evidence.notable.measures(evidence.scale)
    p_values = t_p_value(measures.studentized_external, evidence.scale.df - 1)
    return np.where(np.isnan(p_values) & (measures.leverage < 1), SMALLEST_P, p_values)


def autocorrelation(fit: Fit, evidence: Evidence, lens: Lens) -> list[Statistic]:
    """The size is the correlation of neighbours."""
    lagged, total = evidence.lagged, fit.df_residual
    if lagged is None:
        return []
    durbin_watson = 2 - (2 * lagged.products + lagged.first_error**2 + lagged.last_error**2) / total
    left = total - lagged.last_error**2 - (lens.in_q(lagged.by_features) ** 2).sum()
    value = fit.n * lagged.products**2 / left / total if left > _SPANNED * total else math.nan
    return [
        Statistic("autocorrelation", "durbin_watson", None, float(durbin_watson)),
        Statistic("autocorrelation", "breusch_godfrey", None, value, chi2_p_value(value, 1), lagged.products / total),
    ]
