"""One step of a repair."""

from lmcli.analysis.diagnose.refit import Refit
from lmcli.formula.syntax import Node
from lmcli.formula.terms import Term
from lmcli.frozen import Frozen

# In BIC: what any repair must gain, and what leaves little doubt.
LEAST_GAIN = 2.0
CLEAR_GAIN = 6.0


class Transform(Frozen):
    # The new response, if there is one, and the new covariates.
    response: Node | None
    covariates: tuple[Node, ...]
    kind = "transform"


class Curve(Frozen):
    covariate: Node
    # square, cubic, spline or factor.
    form: str
    kind = "curve"


class Product(Frozen):
    term: Term
    kind = "interaction"


class Variance(Frozen):
    """The SD follows a factor, a covariate or (None) the fitted values: as a power, or as exp(rate × (x - centre))."""

    follows: str | Node | None
    rate: float | None = None
    centre: float = 0.0
    kind = "variance"


class SuspectRows(Frozen):
    # Positions in the sample.
    rows: tuple[int, ...]
    kind = "rows"


class MissingCodes(Frozen):
    codes: tuple[float, ...]
    columns: tuple[str, ...]
    kind = "missing_code"


class RandomEffects(Frozen):
    group: str
    slope: Node | None
    kind = "grouping"


class Autoregression(Frozen):
    rho: float
    kind = "autocorrelation"


Change = Transform | Curve | Product | Variance | SuspectRows | MissingCodes | RandomEffects | Autoregression


class Step(Frozen):
    change: Change
    after: Refit
    bic_change: float
    # For having been picked from many: twice the log of how many, or so.
    charge: float = 0.0

    @property
    def score(self) -> float:
        return self.bic_change + self.charge
