"""What every estimator gives, and what else some can do. Commands ask for these protocols, never for a class."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol, Self, runtime_checkable

from lmcli.core.outcomes import Outcomes
from lmcli.design.cross_products import CrossProducts
from lmcli.design.study import Study
from lmcli.estimators.covariance import Covariance
from lmcli.estimators.likelihood import Likelihood
from lmcli.estimators.rows import RowModel
from lmcli.estimators.solution import Solution
from lmcli.estimators.sums_of_squares import SumsOfSquares

if TYPE_CHECKING:
    from lmcli.estimators.mixed.columns import ModelColumns
    from lmcli.estimators.mixed.conditional import ConditionalRows
    from lmcli.estimators.mixed.held_rows import Holding, Part, RowCollector
    from lmcli.estimators.mixed.level_effects import LevelEffects
    from lmcli.estimators.mixed.level_predictor import LevelPredictor
    from lmcli.estimators.mixed.spread import Spread
    from lmcli.estimators.mixed.variances import Variances
    from lmcli.estimators.two_stage import Stages


_ANSWERS: dict[tuple[type, type], bool] = {}


class _CheckedOnce(type(Protocol)):  # type: ignore[misc]
    """Checking a protocol takes as long as a small fit, which tells with many groups. A class has one answer."""

    def __instancecheck__(cls, model: object) -> bool:
        if (cls, type(model)) not in _ANSWERS:
            _ANSWERS[cls, type(model)] = super().__instancecheck__(model)
        return _ANSWERS[cls, type(model)]


class FittedModel(Protocol, metaclass=_CheckedOnce):
    @property
    def solution(self) -> Solution:
        """The design, the coefficients, the factor of their covariance and the null space."""

    @property
    def covariance(self) -> Covariance:
        """It also gives each contrast's degrees of freedom."""

    @property
    def method(self) -> str:
        """How it was estimated: ols, ml, reml or 2sls."""

    @property
    def sigma(self) -> float: ...


@runtime_checkable
class HasLikelihood(FittedModel, Protocol):
    """Its estimates maximize one, so AIC, BIC and likelihood-ratio tests are defined."""

    @property
    def likelihood(self) -> Likelihood: ...


@runtime_checkable
class HasSumsOfSquares(FittedModel, Protocol):
    """R², η² and the like are defined."""

    @property
    def squares(self) -> SumsOfSquares: ...


@runtime_checkable
class HasScores(FittedModel, Protocol):
    """Each row has a residual and a score, from which any sandwich covariance can be made."""

    def row_model(self) -> RowModel: ...

    def with_covariance(self, covariance: Covariance) -> Self: ...


@runtime_checkable
class HasVariances(HasLikelihood, Protocol):
    """The covariance of the response has parameters beyond σ: random effects, or errors of some structure."""

    @property
    def variances(self) -> Variances: ...

    @property
    def least_squares(self) -> Solution:
        """The solution without them."""

    @property
    def spread(self) -> Spread:
        """How the errors' SD differs from row to row."""

    @property
    def columns(self) -> ModelColumns: ...

    @property
    def holding(self) -> Holding | None:
        """How its rows are held, if its errors need that."""

    def conditional_rows(self, collector: RowCollector, parts: list[Part], holding: Holding) -> ConditionalRows:
        """Each row's residual and leverage given the random effects, from a pass that collects `columns`."""

    def level_effects(self) -> list[LevelEffects]: ...

    def level_predictor(self) -> LevelPredictor | None: ...


@runtime_checkable
class HasInstruments(FittedModel, Protocol):
    @property
    def stages(self) -> Stages: ...


class Regression(Protocol):
    """What a sandwich needs of a fit beside its rows. A `Solution` is one."""

    @property
    def sums(self) -> CrossProducts: ...

    @property
    def n(self) -> int: ...

    @property
    def df_residual(self) -> int: ...

    @property
    def residual_variance(self) -> float: ...


# From each group's least-squares solutions, which settle the columns and their aliases, to its fitted models.
# An estimator makes what further passes it needs through the study, once for all groups.
Estimator = Callable[[Study, Outcomes[Sequence[Solution]]], Outcomes[Sequence[FittedModel]]]
