"""Two-stage least squares: b = (X̂'WX̂)⁻¹X̂'Wy, where X̂ is the fit of X on the exogenous columns and the instruments.

One regression of y on the exogenous columns, the m instruments and the k instrumented columns, in that order, holds
every stage. Beyond the exogenous columns, which all stages share, its Q has m coordinates for the instruments and then
up to k for the first stages' residuals. In those, let T be the instrumented columns' part of least squares' Q, and

    T[:m] = Q̂U        X̂ = Q̂UR        b = b_ols + R⁻¹U⁻¹Q̂'e        RSS = RSS_ols + |U⁻¹Q̂'e|²

where R and the residuals e are those of least squares. Correcting that solution keeps its digits and its aliases.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from msgspec.structs import replace

from lmcli.core.outcomes import Outcomes
from lmcli.core.types import Floats, Ints, all_positions
from lmcli.design.design import Design
from lmcli.design.study import Study
from lmcli.errors import DataError, counted, listed
from lmcli.estimators.covariance import Classical, Covariance
from lmcli.estimators.model import FittedModel
from lmcli.estimators.ols import squares_of
from lmcli.estimators.rows import RowModel
from lmcli.estimators.solution import Solution
from lmcli.estimators.solver import Solver, solve, solve_without_proof
from lmcli.estimators.sums_of_squares import SumsOfSquares
from lmcli.formula.terms import Formula, Term
from lmcli.frozen import Frozen

# The correlation of an instrumented column with its fit, below which that fit is rounding.
_UNRELATED = 1e-10


class Stages(Frozen):
    """The joint regression, and columns in the coordinates of its Q that follow the exogenous ones."""

    joint: Solution
    exogenous: int
    instruments: int
    # The instrumented columns that are not aliased: their places in the model's design, as they are, and as T.
    columns: Ints
    raw: Floats
    orthonormal: Floats

    @property
    def response(self) -> Floats:
        return self.joint.effects[self.exogenous :]

    @staticmethod
    def of(ols: Solution) -> Stages:
        design, formula = ols.design, ols.design.formula
        own = _columns(design, formula.instrumented)
        extra = [design.expansions[at] for at in own]
        joint_design = Design(formula.with_instruments, design.schema, design.basis, design.references, extra=extra)
        joint = solve_without_proof(joint_design, ols.sums)
        instruments = int(joint.kept[_columns(joint_design, formula.instruments)].sum())
        exogenous, kept = int(ols.kept.sum() - ols.kept[own].sum()), ols.kept[own]
        working = joint.projections(joint_design.extra_columns)[exogenous:]
        raw = working + working @ (design.overlap(own) @ np.eye(len(own)))[own]
        return Stages(joint, exogenous, instruments, own[kept], raw[:, kept], _qr(working[:, kept])[0])


def _columns(design: Design, terms: Sequence[Term]) -> Ints:
    return all_positions(design.columns_by_term[term] for term in terms)


def _qr(columns: Floats) -> tuple[Floats, Floats]:
    """With a positive diagonal, as Cholesky's method gives."""
    q, r = np.linalg.qr(columns)
    signs = np.where(r.diagonal() < 0, -1, 1)
    return q * signs, r * signs[:, None]


class TwoStage(Frozen):
    solution: Solution
    squares: SumsOfSquares
    covariance: Covariance
    stages: Stages
    method: str = "2sls"

    @staticmethod
    def of(ols: Solution) -> TwoStage:
        stages = Stages.of(ols)
        solution, squares = _corrected(ols, stages), squares_of(ols)
        squares = replace(squares, explained=squares.total - solution.rss, residual=solution.rss)
        return TwoStage(solution, squares, Classical(solution.residual_variance, solution.df_residual), stages)

    @property
    def sigma(self) -> float:
        return math.sqrt(self.solution.residual_variance)

    def row_model(self) -> RowModel:
        """The rows of Q are those of X̂, and the residuals are those of X."""
        stages = self.stages
        q_in_basis, start = stages.joint.q_in_basis, stages.exogenous
        fitted = q_in_basis[:, start : start + stages.instruments] @ _qr(stages.orthonormal[: stages.instruments])[0]
        return RowModel.of(self.solution, np.hstack([self.solution.q_in_basis[:, :start], fitted]))

    def with_covariance(self, covariance: Covariance) -> TwoStage:
        return replace(self, covariance=covariance)


def _corrected(ols: Solution, stages: Stages) -> Solution:
    t = stages.orthonormal
    fitted, triangle = _qr(t[: stages.instruments])
    if stages.instruments < len(stages.columns) or (triangle.diagonal() < _UNRELATED).any():
        raise _not_identified(ols, stages)
    residuals = stages.response - t @ (stages.response @ t)
    shift = np.linalg.solve(triangle, residuals[: stages.instruments] @ fitted) * (not ols.is_exact)
    return ols.corrected(triangle, shift, ols.response_residual.sum_of_squares[0] + shift @ shift)


def _not_identified(ols: Solution, stages: Stages) -> DataError:
    names, joint = listed(ols.design.names[at] for at in stages.columns), stages.joint
    if stages.instruments >= len(stages.columns):
        return DataError(f"the instruments do not move {names}, or not separately", "Use other instruments")
    aliased = [
        joint.design.names[at] for at in _columns(joint.design, ols.design.formula.instruments) if not joint.kept[at]
    ]
    return DataError(
        f"too few instruments: {stages.instruments} for {counted(len(stages.columns), 'instrumented column')} ({names})"
        + (f", since the other terms span {listed(aliased)}" if aliased else ""),
        "Give at least one instrument for each, which the model's other terms do not span",
    )


def two_stage(study: Study, solutions: Outcomes[Sequence[Solution]]) -> Outcomes[Sequence[FittedModel]]:
    """It solves least squares again: the joint regression may need better sums, and both must have the same."""
    return solve(study, partial(_fitted, study.formulas))


def _fitted(formulas: Sequence[Formula], solver: Solver) -> list[FittedModel]:
    return [TwoStage.of(solver.solve(formula)) for formula in formulas]
