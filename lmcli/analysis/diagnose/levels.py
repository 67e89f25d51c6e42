"""The checks of random effects: whether they look normal, and whether one level stands out or carries a coefficient.

A level's modes u have the covariance σ²D, with D = ΛΛ' - Σ - UU' for the modes U of Q. So u'D⁻¹u/σ² is χ². Giving the
level fixed effects of its own would lower the model's effects z by U'D⁻¹u.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from lmcli.analysis.diagnose.statistics import Statistic, departure_from_normal
from lmcli.analysis.diagnose.verdicts import InfluentialLevel, Verdict, graded, skipped
from lmcli.core.shapiro_wilk import MOST_VALUES, shapiro_wilk
from lmcli.core.tails import chi2_p_value
from lmcli.core.types import Floats
from lmcli.estimators.mixed.level_effects import LevelEffects
from lmcli.estimators.solution import Solution

_FEWEST_LEVELS = 8
# Of a term's largest variance: a level has no information along a direction with less.
_NOTHING = 1e-8
# A level that stands out matters if it holds this share of its term's squares, or if a coefficient moves by so many
# standard errors. Among a few levels any one may do that, so by itself only twice as much warns.
_SHARE = 0.1
NOTABLE_SHIFT = 0.75


class LevelChecks:
    """Of one random term, whose variance is not zero."""

    def __init__(self, effects: LevelEffects, solution: Solution) -> None:
        self._effects, self._solution = effects, solution
        self._of_q, modes = effects.modes[:, :, :-1], effects.modes[:, :, -1] / effects.sigma
        d = effects.factor @ effects.factor.T - effects.covariances - self._of_q @ self._of_q.swapaxes(1, 2)
        floor, (values, vectors) = _NOTHING * (effects.factor**2).sum(), np.linalg.eigh(d)
        along = np.einsum("jab,ja->jb", vectors, modes)
        self._solved = np.einsum("jab,jb->ja", vectors, along / np.where(values > floor, values, np.inf))
        self._chi_squares, self._ranks = (self._solved * modes).sum(axis=1), (values > floor).sum(axis=1)
        variances = np.einsum("jaa->ja", d)
        self._standardized = modes / np.sqrt(np.where(variances > floor, variances, np.nan))

    def _name(self, level: int) -> str:
        return f"{self._effects.block.term.label} {':'.join(self._effects.levels[np.array([level])].cells[0])}"

    @property
    def normality(self) -> Iterator[Statistic]:
        block = self._effects.block
        for name, values in zip(block.names, self._standardized.T):
            if len(values := values[~np.isnan(values)]) >= _FEWEST_LEVELS:
                w, p_value = shapiro_wilk(values[:: -(-len(values) // MOST_VALUES)])
                z = (values - values.mean()) / values.std()
                size = departure_from_normal(float((z**3).mean()), float((z**4).mean() - 3))
                yield Statistic("random_effects", "shapiro_wilk", f"{name} by {block.term.label}", w, p_value, size)

    @property
    def furthest(self) -> Statistic:
        """With Bonferroni's allowance for the levels."""
        level = int(self._chi_squares.argmax())
        value = float(self._chi_squares[level])
        p_value = min(len(self._ranks) * chi2_p_value(value, max(self._ranks[level], 1)), 1)
        return Statistic("levels", "bonferroni", self._name(level), value, p_value, value / self._chi_squares.sum())

    @property
    def most_influential(self) -> InfluentialLevel | None:
        """The intercept does not count."""
        solution = self._solution
        candidates = np.flatnonzero(solution.kept)[solution.design.formula.intercept :]
        if not len(candidates):
            return None
        rows: Floats = solution.cov_factor[candidates]
        shifts = np.abs(np.einsum("jar,ja->jr", self._of_q, self._solved) @ rows.T) / np.linalg.norm(rows, axis=1)
        level, at = np.unravel_index(shifts.argmax(), shifts.shape)
        return InfluentialLevel(self._name(int(level)), int(candidates[at]), float(shifts[level, at]))


def verdict_on_levels(tests: list[Statistic], terms: list[LevelChecks]) -> Verdict:
    if not tests:
        return skipped("the random effects have no variance")
    found = filter(None, (each.most_influential for each in terms))
    influential = max(found, key=lambda each: each.standard_errors, default=None)
    worst = min(tests, key=lambda each: each.p_value)
    p_value, shift = min(worst.p_value * len(tests), 1), influential.standard_errors if influential else 0
    grade = graded(p_value, worst.size >= _SHARE or shift >= NOTABLE_SHIFT)
    return Verdict(
        "warn" if grade == "pass" and shift >= 2 * NOTABLE_SHIFT else grade,
        p_value,
        worst,
        influential_level=influential,
    )
