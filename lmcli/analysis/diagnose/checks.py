"""The checks of a fit's residuals. The user's model and each repair that is tried go through the same ones."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from lmcli.analysis.diagnose import statistics, verdicts
from lmcli.analysis.diagnose.grouping import GroupSums
from lmcli.analysis.diagnose.joint_influence import joint_influence
from lmcli.analysis.diagnose.measures import Measures
from lmcli.analysis.diagnose.residual_sums import ResidualSums
from lmcli.analysis.diagnose.statistics import Statistic
from lmcli.analysis.diagnose.verdicts import Verdict
from lmcli.core.types import Bools, Floats
from lmcli.estimators.covariance import depends_on
from lmcli.formula.spec import CHECKS
from lmcli.formula.syntax import Node
from lmcli.frozen import Frozen


class Checks(Frozen):
    # In Q.
    sums: ResidualSums
    groups: GroupSums | None
    # Of the notable rows, with their rows of Q in columns.
    measures: Measures
    q: Floats
    # Of the sample.
    studentized: Floats
    interaction: Statistic | None
    cov_factor: Floats
    # For each coefficient.
    is_slope: Bools
    is_intercept: Bools
    # Why the residuals can tell nothing, if so.
    obstacle: str
    # Tests that were made elsewhere.
    more: Sequence[Statistic] = ()
    seeks_sets: bool = True

    @cached_property
    def sensitivities(self) -> Floats:
        """How each coefficient moves with each notable row's weighted response."""
        return self.cov_factor @ self.q

    @cached_property
    def decides_a_slope(self) -> Bools:
        """For each notable row: whether it has leverage 1 and a numeric slope rests on it."""
        rows = enumerate(self.measures.leverage)
        return np.array([h == 1 and self.resting_on(row)[self.is_slope].any() for row, h in rows])

    def resting_on(self, row: int) -> Bools:
        """The coefficients that depend on a notable row."""
        return depends_on(self.cov_factor, self.q[:, [row]])

    @cached_property
    def statistics(self) -> list[Statistic]:
        sums, df = self.sums, self.measures.scale.df
        if self.obstacle:
            return []
        return [
            *statistics.normality(sums, self.studentized),
            *statistics.linearity(sums, df),
            *filter(None, [self.interaction]),
            *statistics.variance(sums),
            *(statistics.outliers(self.measures, sums.n) if self.measures.scale.has_leverage else ()),
            *statistics.autocorrelation(sums, df),
            *statistics.grouping(self.groups, df / sums.n),
            *self.more,
        ]

    def tests(self, check: str) -> list[Statistic]:
        return [each for each in self.statistics if each.check == check]

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        """Collinearity is no matter of the residuals, and is left as skipped."""
        measures, found = self.measures, dict.fromkeys(CHECKS, verdicts.skipped(self.obstacle))
        seeks_sets = self.seeks_sets and not self.obstacle
        joint = joint_influence(measures, self.q, self.cov_factor, ~self.is_intercept) if seeks_sets else None
        found["influence"] = verdicts.influence(measures, self.decides_a_slope, joint, self.obstacle)
        if self.obstacle:
            return found
        dfbetas = measures.dfbetas(self.sensitivities, np.linalg.norm(self.cov_factor, axis=1))
        if measures.scale.has_leverage:
            found["outliers"] = verdicts.outliers(self.tests("outliers")[0], self.sums, measures, dfbetas)
        else:
            found["outliers"] = found["influence"] = verdicts.NO_LEVERAGE
        return found | {
            "normality": verdicts.normality(self.tests("normality")),
            "linearity": verdicts.linearity(self.tests("linearity")),
            "variance": verdicts.variance(self.tests("variance")),
            "autocorrelation": verdicts.autocorrelation(self.tests("autocorrelation")),
            "grouping": verdicts.grouping(self.tests("grouping"), self.groups),
        }

    @property
    def is_skewed(self) -> bool:
        return abs(statistics.shape(self.sums)[0]) >= verdicts.SKEWNESS

    @property
    def most_curved(self) -> list[Node]:
        """The covariates, in that order."""
        terms = self.sums.curvature.terms
        tests = [] if self.obstacle else statistics.linearity(self.sums, self.measures.scale.df)
        shares = {term: test.size for term, test in zip(terms, tests) if test.ran}
        return list(dict.fromkeys(term.covariate for term in sorted(terms, key=lambda term: -shares.get(term, 0))))

    @property
    def clearest_curve(self) -> Statistic:
        """What best accounts for the verdict on linearity. RESET names no term, so it yields to one that does."""
        decisive = self.verdicts["linearity"].statistic
        assert decisive is not None
        named = [each for each in self.tests("linearity") if each.term and each.ran and each.size >= decisive.size / 2]
        return decisive if decisive.term else min(named, key=lambda each: each.p_value, default=decisive)
