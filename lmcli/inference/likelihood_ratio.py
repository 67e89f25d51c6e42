"""The likelihood-ratio test of two models that differ in their variance parameters, or that share some."""

from __future__ import annotations

from lmcli.core.tails import chi2_p_value
from lmcli.estimators.model import HasLikelihood, HasVariances
from lmcli.frozen import Frozen


class LikelihoodRatio(Frozen):
    statistic: float
    df: int
    # How many variances the reduced model sets to zero, which is on the boundary of what they can be.
    zeroed: int = 0

    @staticmethod
    def of(reduced: HasLikelihood, full: HasLikelihood) -> LikelihoodRatio | None:
        """For models fitted by ML whose fixed terms are nested. None unless their random terms are too."""
        small, large = (each.variances.entries if isinstance(each, HasVariances) else set() for each in (reduced, full))
        if not small <= large:
            return None
        return LikelihoodRatio(
            max(2 * (full.likelihood.log - reduced.likelihood.log), 0.0),
            full.likelihood.parameters - reduced.likelihood.parameters,
            sum(len(columns) == 1 for _, columns in large - small),
        )

    @property
    def reference(self) -> str:
        return ("chi_square", "mixture", "conservative")[min(self.zeroed, 2)]

    @property
    def p_value(self) -> float:
        """Under the null, one variance is estimated as zero half the time (Stram and Lee)."""
        plain = chi2_p_value(self.statistic, self.df)
        if self.zeroed != 1:
            return plain
        return (plain + (chi2_p_value(self.statistic, self.df - 1) if self.df > 1 else self.statistic < 1e-9)) / 2
