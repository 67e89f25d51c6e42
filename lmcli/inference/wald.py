"""Joint tests. Every F that lmcli gives is Wald's statistic over the number of restrictions."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from lmcli.core.cholesky import cholesky
from lmcli.core.tails import f_p_value
from lmcli.core.types import Floats, Unavailable
from lmcli.estimators.covariance import Covariance, Restrictions
from lmcli.estimators.model import FittedModel
from lmcli.estimators.solution import Solution
from lmcli.formula.hypothesis import Hypothesis
from lmcli.frozen import Frozen
from lmcli.inference.contrasts import ContrastMatrix, Estimates, estimate

# Where a sentence or a verdict calls a result significant.
SIGNIFICANCE = 0.05


class FTest(Frozen):
    statistic: float
    df: tuple[int, float]

    @staticmethod
    def of(chi_square: float, df1: int, df2: float) -> FTest:
        """In least squares, `chi_square` is a sum of squares over the residual variance."""
        return FTest(chi_square / df1, (df1, df2))

    @property
    def p_value(self) -> float:
        return f_p_value(self.statistic, *self.df)


Test = FTest | Unavailable


def wald(restrictions: Restrictions, covariance: Covariance) -> Test:
    if not restrictions.count:
        return Unavailable("there is nothing to test")
    chi_square = covariance.chi_square(restrictions)
    if isinstance(chi_square, Unavailable):
        return chi_square
    return FTest.of(chi_square, restrictions.count, covariance.joint_df(restrictions))


class RestrictionMatrix(Frozen):
    """Restrictions written out."""

    directions: Floats
    distances: Floats
    # LF for the rows of L as they were stated. Satterthwaite's df depend on those, and not only on their span.
    stated: Floats | None = None

    @staticmethod
    def of(contrasts: ContrastMatrix, values: Floats | float = 0.0) -> RestrictionMatrix:
        """Lb = values, for independent rows of L."""
        directions, triangle = np.linalg.qr(contrasts.cov_factor.T)
        return RestrictionMatrix(
            directions, np.linalg.solve(triangle.T, contrasts.values - values), contrasts.cov_factor
        )

    @staticmethod
    def along(directions: Floats, solution: Solution) -> RestrictionMatrix:
        """That the effects are zero along some orthonormal directions."""
        return RestrictionMatrix(directions, solution.effects @ directions)

    @property
    def count(self) -> int:
        return len(self.distances)

    @property
    def cov_factor(self) -> Floats:
        return self.directions.T if self.stated is None else self.stated

    @property
    def sum_of_squares(self) -> float:
        return float(self.distances @ self.distances)


class _NoSlopes(Frozen):
    """That nothing but a constant is needed. Classical errors never ask for its large matrix of directions."""

    solution: Solution

    @property
    def count(self) -> int:
        return self.solution.df_model

    @property
    def sum_of_squares(self) -> float:
        return self.solution.explained

    @cached_property
    def directions(self) -> Floats:
        constant = self.solution.constant
        return np.eye(self.solution.rank) if constant is None else complement(constant[:, None])

    @property
    def cov_factor(self) -> Floats:
        solution = self.solution
        return solution.cov_factor[solution.kept][1:] if solution.design.formula.intercept else self.directions.T

    @property
    def distances(self) -> Floats:
        return self.solution.effects @ self.directions


def overall_test(model: FittedModel) -> Test:
    return wald(_NoSlopes(model.solution), model.covariance)


class HypothesisTest(Frozen):
    text: str
    test: Test
    # Of a single restriction: its left side less its right.
    difference: Estimates | None = None


def hypothesis_test(model: FittedModel, hypothesis: Hypothesis) -> HypothesisTest:
    # A power of two rounds nothing, and keeps later squares in range.
    powers = np.frexp(np.abs(hypothesis.weights).max(axis=1))[1]
    scaled = np.ldexp(hypothesis.weights, -powers[:, None]), np.ldexp(hypothesis.values, -powers)
    matrix = _independent_rows(model.solution, Hypothesis(hypothesis.text, hypothesis.names, *scaled))
    if isinstance(matrix, Unavailable):
        return HypothesisTest(hypothesis.text, matrix)
    weights, values = matrix
    contrasts = ContrastMatrix.of(weights, model.solution)
    test = wald(RestrictionMatrix.of(contrasts, values), model.covariance)
    if len(values) > 1:
        return HypothesisTest(hypothesis.text, test)
    left = estimate(contrasts, model.covariance)
    with np.errstate(over="ignore"):
        difference, error = np.ldexp([left.estimate - values, left.std_error], powers[0])
    return HypothesisTest(hypothesis.text, test, Estimates(difference, error, left.df))


def _independent_rows(solution: Solution, hypothesis: Hypothesis) -> tuple[Floats, Floats] | Unavailable:
    """L and c of Lb = c, without the restrictions that others imply."""
    names, values = solution.design.names, hypothesis.values
    if absent := [name for name in hypothesis.names if name not in names]:
        return Unavailable(f"this group has no coefficient {absent[0]}")
    weights = np.zeros((len(values), len(names)))
    weights[:, list(map(names.index, hypothesis.names))] = hypothesis.weights
    if weights[:, ~solution.kept].any():
        return Unavailable("it involves an aliased coefficient")
    needed = cholesky(weights @ weights.T, 1e-14 * (weights**2).sum(axis=1)).kept
    example = np.linalg.lstsq(weights[needed], values[needed], rcond=None)[0]
    if not np.allclose(weights @ example, values, rtol=1e-9, atol=1e-9 * np.abs(values).max()):
        return Unavailable("its restrictions contradict each other")
    return weights[needed], values[needed]


def complement(directions: Floats) -> Floats:
    """Orthonormal columns for all that the independent columns given do not span."""
    return np.linalg.qr(directions, mode="complete")[0][:, directions.shape[1] :]
