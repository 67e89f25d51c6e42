"""The columns that are tried as additions to the model, to see whether it misses a curve."""

from collections.abc import Collection

from lmcli.design.recipe import Monomial
from lmcli.estimators.solution import Solution
from lmcli.formula.syntax import Call, Node
from lmcli.frozen import Frozen


class CurvatureTerm(Frozen):
    """((x - shift) / spread)^power: the next power of a covariate that the model lacks."""

    variable: Node
    # Among the rows of the values.
    position: int
    power: int
    # Where the model holds all lower powers, the centred power spans the same and loses no digits.
    shift: float
    spread: float

    @property
    def covariate(self) -> Node:
        return spline_argument(self.variable)


def spline_argument(variable: Node) -> Node:
    """The covariate, if the variable is a column of a spline; else the variable itself."""
    return variable.arguments[0] if isinstance(variable, Call) and variable.function == "ns" else variable


def next_power(
    variable: Node, position: int, mean: float, sd: float, in_model: Collection[Monomial], has_constant: bool
) -> CurvatureTerm:
    highest = 0
    while (position,) * (highest + 1) in in_model:
        highest += 1
    shift = mean if highest and has_constant else 0.0
    return CurvatureTerm(variable, position, max(highest, 1) + 1, shift, sd + abs(mean - shift) or 1.0)


def curvature_terms(solution: Solution) -> list[CurvatureTerm]:
    design, sums = solution.design, solution.sums
    in_model = {column.monomial for column in design.columns if not column.pattern}
    means, sds = sums.means, sums.norms[1:] / sums.total_weight**0.5
    return [
        next_power(variable, at, means[at], sds[at], in_model, solution.constant is not None or sums.basis.is_within)
        for at, variable in enumerate(design.schema.recipe.variables[: design.schema.covariates])
    ]
