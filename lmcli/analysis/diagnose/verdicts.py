"""When a check fails: the departure must be both beyond chance and large enough to matter.

docs/diagnostics.md explains each threshold, and benchmarks/calibration.py measures what they give.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lmcli.analysis.diagnose.collinearity import Inflation
from lmcli.analysis.diagnose.evidence import Evidence
from lmcli.analysis.diagnose.statistics import Statistic, deletion_p_values, shape
from lmcli.core.types import Bools, Floats
from lmcli.estimators.covariance import depends_on
from lmcli.estimators.model import FittedModel
from lmcli.estimators.projection import RowProjector
from lmcli.estimators.solution import Solution
from lmcli.inference.estimability import dependencies
from lmcli.inference.terms import type_2
from lmcli.inference.wald import FTest, wald

# For each check, after allowing for all its tests. Six checks can fail by chance: 3.6% in all.
BEYOND_CHANCE = 0.006
SUGGESTIVE = 0.025

_SKEWNESS = 0.75
_KURTOSIS = 2.0
_SHARE_CURVED = 0.02
_VARIANCE_SWING = 0.25
_SIGMA_FALL = 0.05
_DFBETAS = 1.0
_COOK = 0.5
_NEIGHBOUR_CORRELATION = 0.1
_INFLATED = 10
_BADLY_INFLATED = 100


@dataclass(frozen=True)
class Verdict:
    grade: str
    p_value: float = np.nan
    # What the verdict rests on: a test, a position among the notable rows, or a term's inflation.
    statistic: Statistic | None = None
    row: int | None = None
    inflation: Inflation | None = None
    reason: str = ""

    @property
    def is_slight(self) -> bool:
        return self.grade == "pass" and self.p_value < SUGGESTIVE


def skipped(reason: str) -> Verdict:
    return Verdict("skipped", reason=reason)


def _grade(p_value: float, matters: bool) -> str:
    return "pass" if not matters or p_value >= SUGGESTIVE else "fail" if p_value < BEYOND_CHANCE else "warn"


def _of_tests(statistics: Sequence[Statistic], least_size: float, if_none: str) -> Verdict:
    """The worst of a check's tests, with Bonferroni's allowance for their number."""
    ran = [each for each in statistics if each.ran]
    if not ran:
        return skipped(if_none)
    verdicts = [
        Verdict(_grade(p_value, abs(each.size) >= least_size), p_value, each)
        for each in ran
        for p_value in [min(each.p_value * len(ran), 1)]
    ]
    order = {"fail": 0, "warn": 1, "pass": 2}
    return min(verdicts, key=lambda each: (order[each.grade], each.p_value))


def normality(statistics: Sequence[Statistic], evidence: Evidence) -> Verdict:
    # Jarque-Bera's p is too small in small samples, so it judges only where Shapiro-Wilk cannot.
    test, (skewness, kurtosis) = statistics[0], shape(evidence)
    if not test.ran:
        return skipped("too few distinct residuals")
    return Verdict(_grade(test.p_value, abs(skewness) >= _SKEWNESS or kurtosis >= _KURTOSIS), test.p_value, test)


def linearity(statistics: Sequence[Statistic]) -> Verdict:
    return _of_tests(statistics, _SHARE_CURVED, "the model leaves no curve to try")


def variance(statistics: Sequence[Statistic]) -> Verdict:
    return _of_tests(statistics, _VARIANCE_SWING, "there is nothing for the spread to follow")


def autocorrelation(statistics: Sequence[Statistic]) -> Verdict:
    return _of_tests(statistics, _NEIGHBOUR_CORRELATION, "add --ordered if rows are in time order")


def sigma_fall(evidence: Evidence) -> float:
    """The share by which σ would fall without the outliers, or without the worst row if there are none."""
    count, squares = evidence.outliers, evidence.outlier_squares
    if not count:
        count, squares = 1, np.nanmax(evidence.notable.measures(evidence.scale).studentized_internal ** 2)
    df = evidence.scale.df
    return 1 - float(max(df - squares, 0) / max(df - count, 1)) ** 0.5


def outliers(statistics: Sequence[Statistic], solution: Solution, evidence: Evidence, sensitivities: Floats) -> Verdict:
    measures = evidence.notable.measures(evidence.scale)
    row = int(np.nanargmax(np.abs(measures.studentized_internal)))
    dfbetas = measures.dfbetas(sensitivities, np.linalg.norm(solution.cov_factor, axis=1))[:, row]
    matters = sigma_fall(evidence) >= _SIGMA_FALL or bool((np.abs(dfbetas) >= _DFBETAS).any())
    return Verdict(_grade(statistics[0].p_value, matters), statistics[0].p_value, statistics[0], row)


def carries_a_slope(solution: Solution, evidence: Evidence, projector: RowProjector) -> Bools:
    """For each notable row: whether it has leverage 1 and a numeric slope rests on it."""
    slopes, directions = (
        solution.cov_factor[solution.kept & solution.design.is_numeric],
        projector.in_q(evidence.notable.q),
    )
    return np.array(
        [
            h == 1 and depends_on(slopes, direction[:, None]).any()
            for h, direction in zip(evidence.notable.leverage, directions.T)
        ]
    )


def influence(solution: Solution, evidence: Evidence, projector: RowProjector, obstacle: str) -> Verdict:
    measures, carriers = evidence.notable.measures(evidence.scale), carries_a_slope(solution, evidence, projector)
    if carriers.any() and solution.df_residual:
        return Verdict("fail", row=int(carriers.argmax()))
    if obstacle or not solution.rank:
        return skipped(obstacle or "the model has no coefficients")
    # Each row gets a share of the allowance for chance in proportion to its leverage.
    p_values = np.minimum(deletion_p_values(evidence) * solution.rank / measures.leverage.clip(1e-300), 1)
    cook = np.nan_to_num(measures.cooks_distance)
    grades = [_grade(p_value, distance >= _COOK) for p_value, distance in zip(p_values, cook)]
    row = max(range(len(cook)), key=lambda at: (grades[at] == "fail", cook[at]))
    if grades[row] != "fail" and (measures.leverage == 1).any():
        return Verdict("warn", row=int(measures.leverage.argmax()))
    return Verdict("warn" if grades[row] == "pass" and cook[row] >= 2 * _COOK else grades[row], row=row)


def collinearity(model: FittedModel, inflations: Sequence[Inflation]) -> Verdict:
    """It is no matter of chance. It matters when it may be why a term's effect cannot be seen."""
    solution = model.solution
    if any(map(len, dependencies(solution).values())):
        return Verdict("warn")
    known = sorted((each for each in inflations if each.per_column > 0), key=lambda each: -each.per_column)
    if len(known) < 2:
        return skipped("it needs two or more plain terms")
    for each in known:
        if each.per_column >= _BADLY_INFLATED:
            test = wald(type_2(solution, each.term), model.covariance)
            if isinstance(test, FTest) and test.p_value > 0.05:
                return Verdict("fail", inflation=each)
    return Verdict("warn" if known[0].per_column >= _INFLATED else "pass", inflation=known[0])
