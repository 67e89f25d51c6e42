"""Differences between marginal means, with p-values and intervals adjusted for the size of their family."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from lmcli.core.families import against_control, all_pairs
from lmcli.core.studentized import Curve, adjusted_p_values, critical_values
from lmcli.core.tails import t_multiplier
from lmcli.core.types import Bools, Floats, Ints
from lmcli.estimators.covariance import Covariance
from lmcli.frozen import Frozen
from lmcli.inference.contrasts import Differences, Estimates, estimate
from lmcli.inference.prediction import LinearPredictor


class Family(Frozen):
    """Each difference is a later mean less an earlier one. Those that cannot be tested do not count in its size."""

    later: Ints
    earlier: Ints
    differences: Estimates
    adjustment: str
    # For Tukey's and Dunnett's methods: the distribution of the largest |z|.
    normal_tail: Curve | None

    @cached_property
    def p_values(self) -> Floats:
        p_values, tested = np.array(self.differences.p_value), _tested(self.differences)
        plain = p_values[tested]
        if self.normal_tail:
            p_values[tested] = adjusted_p_values(self.normal_tail, self.differences.t[tested], self._df[tested])
        elif self.adjustment == "bonferroni":
            p_values[tested] = plain * len(plain)
        elif self.adjustment == "holm":
            order = np.argsort(plain)
            p_values[np.flatnonzero(tested)[order]] = np.maximum.accumulate(plain[order] * np.arange(len(plain), 0, -1))
        return np.minimum(p_values, 1)

    def interval(self, level: float) -> tuple[Floats, Floats]:
        """Holm's method has no intervals of its own, and takes Bonferroni's."""
        tested = _tested(self.differences)
        size = 1 if self.adjustment == "none" else max(int(tested.sum()), 1)
        multipliers = t_multiplier(1 - (1 - level) / size, self._df)
        if self.normal_tail:
            multipliers[tested] = critical_values(self.normal_tail, level, self._df[tested])
        margin = multipliers * self.differences.std_error
        return self.differences.estimate - margin, self.differences.estimate + margin

    @property
    def _df(self) -> Floats:
        return np.broadcast_to(self.differences.df, len(self.later)).astype(float)


class MeanPoints(Frozen):
    """Where some means are taken, and what is needed to estimate their differences."""

    predictor: LinearPredictor
    covariance: Covariance
    # (basis, means), and whether each has the cells that tell it from the others.
    points: Floats
    comparable: Bools

    def family(self, members: Ints, adjustment: str, first_is_control: bool) -> Family:
        """Of some means, by position: all their pairs, or each against the first."""
        earlier, later = np.triu_indices(len(members), 1)
        if first_is_control:
            earlier, later = earlier[earlier == 0], later[earlier == 0]
        differences = estimate(self._contrasts(members, later, earlier), self.covariance)
        tested, normal_tail = _tested(differences), None
        if tested.sum() > 1 and adjustment == "tukey":
            normal_tail = all_pairs(len(np.union1d(later[tested], earlier[tested])))
        elif tested.sum() > 1 and adjustment == "dunnett":
            variances = differences.std_error[tested] ** 2
            normal_tail = against_control(self._covariances(members[later[tested]], variances))
        return Family(members[later], members[earlier], differences, adjustment, normal_tail)

    def _covariances(self, members: Ints, variances: Floats) -> Floats:
        """Of differences from one control: Var(a - b) = Var(a - c) + Var(b - c) - 2 Cov(a - c, b - c)."""
        a, b = np.indices((len(members), len(members))).reshape(2, -1)
        apart = np.nan_to_num(self.covariance.variances(self._contrasts(members, a, b)))
        return ((variances[a] + variances[b] - apart) / 2).reshape(len(members), -1)

    def _contrasts(self, members: Ints, later: Ints, earlier: Ints) -> Differences:
        predictor, comparable = self.predictor, self.comparable[members]
        # What all the points share cancels here, exactly, and not later between large means.
        points = self.points[:, members] - self.points[:, members[:1]]
        estimable = comparable[earlier] & comparable[later]
        for products, tolerance in zip(predictor.constraints.vectors.T @ points, predictor.constraints.tolerances):
            estimable &= np.abs(products[later] - products[earlier]) <= tolerance
        values = predictor.coefficients @ points
        values = np.where(estimable, values[later] - values[earlier], np.nan)
        return Differences(values, points.T @ predictor.cov_factor, later, earlier)


def _tested(differences: Estimates) -> Bools:
    return np.isfinite(differences.t) & (np.asarray(differences.df) > 0)
