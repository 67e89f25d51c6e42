"""How far instruments can be trusted. Each test is Wald's, in an auxiliary regression and under the chosen errors.

    first stage       an instrumented column on the instruments
    Wu-Hausman        y on the model's columns and the first stages' residuals
    Anderson-Rubin    y - βx on the instruments, whose effects are 0 at the true β however weak they are

All hold the exogenous columns too, and all lie within the joint regression of two_stage.py, whose coordinates they use.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from lmcli.core.tails import chi2_p_value
from lmcli.core.types import Cell, Floats, Unavailable
from lmcli.design.cross_products import CrossProducts
from lmcli.design.study import Study
from lmcli.estimators.covariance import Classical, Covariance, Sandwich
from lmcli.estimators.model import HasInstruments
from lmcli.estimators.projection import RowProjector
from lmcli.estimators.rows import RowModel
from lmcli.estimators.two_stage import Stages
from lmcli.frozen import Frozen
from lmcli.inference.anderson_rubin import AndersonRubin
from lmcli.inference.sandwich import sandwiches
from lmcli.inference.wald import RestrictionMatrix, Test, complement, wald


class FirstStage(Frozen):
    term: str
    test: Test
    partial_r_squared: float


class InstrumentTests(Frozen):
    first_stages: list[FirstStage]
    wu_hausman: Test
    # With its degrees of freedom, which are 0 unless there are more instruments than needed.
    sargan: tuple[float, int]
    # For a single instrumented column.
    anderson_rubin: AndersonRubin | None

    @property
    def sargan_p_value(self) -> float:
        return chi2_p_value(*self.sargan) if self.sargan[1] else math.nan


class _Auxiliary(Frozen):
    """The regression of `target` on the exogenous columns and some orthonormal `directions`."""

    stages: Stages
    directions: Floats
    target: Floats
    # Whether the target holds y, and so has the joint regression's residuals beside its coordinates.
    has_response: bool

    @property
    def effects(self) -> Floats:
        return self.target @ self.directions

    @property
    def sums(self) -> CrossProducts:
        return self.stages.joint.sums

    @property
    def n(self) -> int:
        return self.sums.n

    @property
    def df_residual(self) -> int:
        return self.stages.joint.df_residual + len(self.directions) - self.directions.shape[1]

    @property
    def residual_variance(self) -> float:
        squares = self._left @ self._left + self.has_response * self.stages.joint.rss
        return float(squares / self.df_residual) if self.df_residual > 0 else math.nan

    @property
    def _left(self) -> Floats:
        return self.target - self.directions @ self.effects

    def row_model(self) -> RowModel:
        joint = self.stages.joint
        exogenous, rest = np.hsplit(joint.q_in_basis, [self.stages.exogenous])
        residuals = rest @ self._left + self.has_response * joint.residual_in_basis
        return RowModel(RowProjector(self.sums.basis, np.hstack([exogenous, rest @ self.directions])), residuals)

    def restrictions(self, tested: Floats) -> RestrictionMatrix:
        """That the effects are 0 along some orthonormal combinations of the directions."""
        return RestrictionMatrix(np.pad(tested, ((self.stages.exogenous, 0), (0, 0))), self.effects @ tested)


def instrument_tests(study: Study, models: Mapping[Cell, HasInstruments]) -> dict[Cell, InstrumentTests]:
    """Under robust errors they take one more pass."""
    regressions = {group: _regressions(model) for group, model in models.items()}
    scored = {
        group: {name: (each, each.row_model()) for name, each in its.items() if each.residual_variance > 0}
        for group, its in regressions.items()
        if study.spec.covariance.kind != "classical"
    }
    robust, found = sandwiches(study, scored), {}
    for group, its in regressions.items():
        classical = {name: Classical(each.residual_variance, each.df_residual) for name, each in its.items()}
        found[group] = _tests(models[group], its, {**classical, **robust(group)})
    return found


def _regressions(model: HasInstruments) -> dict[str | int, _Auxiliary]:
    """Each first stage, by its number; Wu-Hausman's, as "control"; and y - βx "at" the estimate and a step "below"."""
    stages = model.stages
    m, every = stages.instruments, np.eye(len(stages.raw))
    found: dict[str | int, _Auxiliary] = {
        at: _Auxiliary(stages, every[:, :m], column, False) for at, column in enumerate(stages.raw.T)
    }
    fitted = every[:, :m] @ np.linalg.qr(stages.orthonormal[:m])[0]
    found["control"] = _Auxiliary(stages, np.hstack([fitted, every[:, m:]]), stages.response, True)
    if len(stages.columns) == 1:
        for name, steps in (("at", 0), ("below", -1)):
            slope = model.solution.estimates[stages.columns[0]] + steps * _step(model)
            found[name] = _Auxiliary(stages, every[:, :m], stages.response - slope * stages.raw[:, 0], True)
    return found


def _step(model: HasInstruments) -> float:
    """A change in the slope that moves the residuals by about their own size."""
    return float(model.solution.rss**0.5 / np.linalg.norm(model.stages.raw))


def _tests(
    model: HasInstruments, regressions: Mapping[str | int, _Auxiliary], covariances: Mapping[str | int, Covariance]
) -> InstrumentTests:
    stages, solution = model.stages, model.solution
    m, first_stages = stages.instruments, []
    for at, (column, raw) in enumerate(zip(stages.columns, stages.raw.T)):
        test = wald(regressions[at].restrictions(np.eye(m)), covariances[at])
        first_stages.append(FirstStage(solution.design.names[column], test, float(raw[:m] @ raw[:m] / (raw @ raw))))

    control = regressions["control"]
    added = complement(control.directions.T @ stages.orthonormal)
    wu_hausman = wald(control.restrictions(added), covariances["control"])

    spare = stages.response[:m] @ complement(stages.orthonormal[:m])
    sargan = float(solution.n * (spare @ spare) / solution.rss) if len(spare) and solution.rss else math.nan
    is_single = len(stages.columns) == 1 and not solution.is_exact
    anderson_rubin = _anderson_rubin(model, regressions, covariances) if is_single else None
    return InstrumentTests(first_stages, wu_hausman, (sargan, len(spare)), anderson_rubin)


def _anderson_rubin(
    model: HasInstruments, regressions: Mapping[str | int, _Auxiliary], covariances: Mapping[str | int, Covariance]
) -> AndersonRubin | None:
    """The effects' covariance is quadratic in β, so two values of β and the first stage settle it."""
    m, step = model.stages.instruments, _step(model)
    restrictions = regressions["at"].restrictions(np.eye(m))
    if isinstance(test := wald(restrictions, covariances["at"]), Unavailable):
        return None
    at, below, first = (_of_effects(covariances[name], m) for name in ("at", "below", 0))
    first = first * step**2
    centre = float(model.solution.estimates[model.stages.columns[0]])
    effects = regressions["at"].effects, -step * regressions[0].effects
    return AndersonRubin(centre, step, effects, (at, at + first - below, first), test.df[1])


def _of_effects(covariance: Covariance, count: int) -> Floats:
    """The covariance of the last so many effects."""
    if isinstance(covariance, Sandwich):
        return covariance.meat[-count:, -count:]
    assert isinstance(covariance, Classical)
    return covariance.residual_variance * np.eye(count)
