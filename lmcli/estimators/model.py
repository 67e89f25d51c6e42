"""What every estimator gives, and what else some can do. Commands ask for these protocols, never for a class."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol, Self, runtime_checkable

from lmcli.core.outcomes import Outcomes
from lmcli.design.study import Study
from lmcli.estimators.covariance import Covariance
from lmcli.estimators.likelihood import Likelihood
from lmcli.estimators.rows import RowModel
from lmcli.estimators.solution import Solution
from lmcli.estimators.sums_of_squares import SumsOfSquares

if TYPE_CHECKING:
    from lmcli.estimators.mixed.level_effects import LevelEffects
    from lmcli.estimators.mixed.level_predictor import LevelPredictor
    from lmcli.estimators.mixed.variances import Variances


class FittedModel(Protocol):
    @property
    def solution(self) -> Solution:
        """The design, the coefficients, the factor of their covariance and the null space."""

    @property
    def covariance(self) -> Covariance:
        """It also gives each contrast's degrees of freedom."""

    @property
    def method(self) -> str:
        """How the variances were estimated: ols, ml or reml."""

    @property
    def sigma(self) -> float: ...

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
class HasVariances(FittedModel, Protocol):
    """The covariance of the response has parameters beyond σ: random effects, or errors of some structure."""

    @property
    def variances(self) -> Variances: ...

    @property
    def least_squares(self) -> Solution:
        """The solution without them."""

    def level_effects(self) -> list[LevelEffects]: ...

    def level_predictor(self) -> LevelPredictor | None: ...


# From each group's least-squares solutions, which settle the columns and their aliases, to its fitted models.
# An estimator makes what further passes it needs through the study, once for all groups.
Estimator = Callable[[Study, Outcomes[Sequence[Solution]]], Outcomes[Sequence[FittedModel]]]
