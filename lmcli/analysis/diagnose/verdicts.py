"""When a check fails: the departure must be both beyond chance and large enough to matter.

docs/diagnostics.md explains each threshold, and benchmarks/calibration.py measures what they give.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lmcli.analysis.diagnose.collinearity import Inflation
from lmcli.analysis.diagnose.grouping import GroupSums
from lmcli.analysis.diagnose.joint_influence import JointInfluence
from lmcli.analysis.diagnose.measures import SUGGESTIVE, Measures
from lmcli.analysis.diagnose.residual_sums import ResidualSums
from lmcli.analysis.diagnose.statistics import Statistic, deletion_p_values
from lmcli.core.types import Bools, Floats
from lmcli.estimators.model import FittedModel
from lmcli.frozen import Frozen
from lmcli.inference.estimability import dependencies
from lmcli.inference.terms import term_test
from lmcli.inference.wald import SIGNIFICANCE, FTest

# For each check, after allowing for all its tests. Six checks can fail by chance: 3.6% in all.
BEYOND_CHANCE = 0.006
GRADES = ("fail", "warn", "pass", "skipped")

SKEWNESS = 0.75
_SHARE_CURVED = 0.02
_VARIANCE_SWING = 0.25
_SIGMA_FALL = 0.05
_DFBETAS = 1.0
_COOK = 0.5
_NEIGHBOUR_CORRELATION = 0.1
_WITHIN_CORRELATION = 0.01
_ERROR_INFLATION = 1.1
_INFLATED = 10
_BADLY_INFLATED = 100


class InfluentialLevel(Frozen):
    """The level that moves some coefficient by the most standard errors."""

    level: str
    coefficient: int
    standard_errors: float


class Verdict(Frozen):
    grade: str
    p_value: float = np.nan
    # What the verdict rests on: a test, a position among the notable rows, a set of those, or a term's inflation.
    statistic: Statistic | None = None
    row: int | None = None
    joint: JointInfluence | None = None
    inflation: Inflation | None = None
    reason: str = ""
    influential_level: InfluentialLevel | None = None

    @property
    def rows(self) -> list[int]:
        return self.joint.rows if self.joint else [] if self.row is None else [self.row]

    @property
    def is_slight(self) -> bool:
        return self.grade == "pass" and self.p_value < SUGGESTIVE


def skipped(reason: str) -> Verdict:
    return Verdict("skipped", reason=reason)


NO_LEVERAGE = skipped("it needs each row's leverage, and the absorbed terms have too many levels for that")


def graded(p_value: float, matters: bool) -> str:
    return "pass" if not matters or p_value >= SUGGESTIVE else "fail" if p_value < BEYOND_CHANCE else "warn"


def _of_tests(statistics: Sequence[Statistic], least_size: float, if_none: str) -> Verdict:
    """The worst of a check's tests, with Bonferroni's allowance for their number."""
    ran = [each for each in statistics if each.ran]
    if not ran:
        return skipped(if_none)
    verdicts = [
        Verdict(graded(p_value, abs(each.size) >= least_size), p_value, each)
        for each in ran
        for p_value in [min(each.p_value * len(ran), 1)]
    ]
    return min(verdicts, key=lambda each: (GRADES.index(each.grade), each.p_value))


def normality(statistics: Sequence[Statistic]) -> Verdict:
    # Jarque-Bera's p is too small in small samples, so it judges only where Shapiro-Wilk cannot.
    return _of_tests(statistics[:1], SKEWNESS, "too few distinct residuals")


def random_effects(statistics: Sequence[Statistic]) -> Verdict:
    return _of_tests(statistics, SKEWNESS, "too few levels, or no variance among them")


def linearity(statistics: Sequence[Statistic]) -> Verdict:
    return _of_tests(statistics, _SHARE_CURVED, "the model leaves no curve to try")


def variance(statistics: Sequence[Statistic]) -> Verdict:
    return _of_tests(statistics, _VARIANCE_SWING, "there is nothing for the spread to follow")


def autocorrelation(statistics: Sequence[Statistic]) -> Verdict:
    reason = "too few rows are one period apart" if statistics else "add --time or --ordered if rows follow in time"
    return _of_tests(statistics, _NEIGHBOUR_CORRELATION, reason)


def grouping(statistics: Sequence[Statistic], groups: GroupSums | None) -> Verdict:
    if groups is None:
        return skipped("add --id if several rows share a subject")
    if not statistics or not statistics[0].ran:
        return skipped("too few rows share an ID")
    (test,) = statistics
    matters = test.size >= _WITHIN_CORRELATION and groups.error_inflation(test.size) >= _ERROR_INFLATION
    return Verdict(graded(test.p_value, matters), test.p_value, test)


def sigma_fall(sums: ResidualSums, measures: Measures) -> float:
    """The share by which σ would fall without the outliers, or without the worst row if there are none."""
    count, squares, df = sums.outliers, sums.outlier_squares, measures.scale.df
    if not count:
        count, squares = 1, np.nanmax(measures.studentized_internal**2)
    return 1 - float(max(df - squares, 0) / max(df - count, 1)) ** 0.5


def outliers(test: Statistic, sums: ResidualSums, measures: Measures, dfbetas: Floats) -> Verdict:
    row = int(np.nanargmax(np.abs(measures.studentized_internal)))
    matters = sigma_fall(sums, measures) >= _SIGMA_FALL or bool((np.abs(dfbetas[:, row]) >= _DFBETAS).any())
    return Verdict(graded(test.p_value, matters), test.p_value, test, row)


def influence(measures: Measures, decides_a_slope: Bools, joint: JointInfluence | None, obstacle: str) -> Verdict:
    """`decides_a_slope` marks the rows of leverage 1 on which a numeric slope rests."""
    if decides_a_slope.any() and measures.scale.df:
        return Verdict("fail", row=int(decides_a_slope.argmax()))
    if obstacle or not measures.scale.rank:
        return skipped(obstacle or "the model has no coefficients")
    # Each row gets a share of the allowance for chance in proportion to its leverage.
    p_values = np.minimum(
        deletion_p_values(measures) * measures.scale.rank / measures.equivalent_leverage.clip(1e-300), 1
    )
    cook = np.nan_to_num(measures.cooks_distance)
    grades = [graded(p_value, distance >= _COOK) for p_value, distance in zip(p_values, cook)]
    row = max(range(len(cook)), key=lambda at: (grades[at] == "fail", cook[at]))
    if grades[row] != "fail" and (measures.leverage == 1).any():
        return Verdict("warn", row=int(measures.leverage.argmax()))
    if grades[row] == "pass" and cook[row] < 2 * _COOK:
        return Verdict("warn" if joint else "pass", row=row, joint=joint)
    return Verdict(grades[row].replace("pass", "warn"), row=row)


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
            test = term_test(model, each.term)
            if isinstance(test, FTest) and test.p_value > SIGNIFICANCE:
                return Verdict("fail", inflation=each)
    return Verdict("warn" if known[0].per_column >= _INFLATED else "pass", inflation=known[0])
