"""One step of a repair."""

from dataclasses import dataclass

from lmcli.analysis.diagnose.refit import Refit
from lmcli.formula.syntax import Node
from lmcli.formula.terms import Term

# In BIC: what any repair must gain, and what leaves little doubt.
LEAST_GAIN = 2.0
CLEAR_GAIN = 6.0


@dataclass(frozen=True)
class Transform:
    # The new response, if there is one, and the new covariates.
    response: Node | None
    covariates: tuple[Node, ...]
    kind = "transform"


@dataclass(frozen=True)
class Curve:
    covariate: Node
    # square, cubic, spline or factor.
    form: str
    kind = "curve"


@dataclass(frozen=True)
class Product:
    term: Term
    kind = "interaction"


@dataclass(frozen=True)
class Variance:
    """The SD follows a factor, a covariate or (None) the fitted values: as a power, or as exp(rate × (x - centre))."""

    follows: str | Node | None
    rate: float | None = None
    centre: float = 0.0
    kind = "variance"


@dataclass(frozen=True)
class SuspectRows:
    # Positions in the sample.
    rows: tuple[int, ...]
    kind = "rows"


@dataclass(frozen=True)
class MissingCodes:
    codes: tuple[float, ...]
    columns: tuple[str, ...]
    kind = "missing_code"


@dataclass(frozen=True)
class RandomEffects:
    group: str
    slope: Node | None
    kind = "grouping"


@dataclass(frozen=True)
class Autoregression:
    rho: float
    kind = "autocorrelation"


Change = Transform | Curve | Product | Variance | SuspectRows | MissingCodes | RandomEffects | Autoregression


@dataclass(frozen=True)
class Step:
    change: Change
    after: Refit
    bic_change: float
    # For having been picked from many: twice the log of how many, or so.
    charge: float = 0.0

    @property
    def score(self) -> float:
        return self.bic_change + self.charge
