"""The best of some searches, set on the boundary if it lies there; or why the data has no one best θ."""

from collections.abc import Sequence

import numpy as np

from lmcli.core.types import Floats
from lmcli.errors import DataError, quoted
from lmcli.estimators.mixed.deviance import Deviance
from lmcli.estimators.mixed.newton import Criterion, Derivatives, Point, Search, minimize
from lmcli.estimators.mixed.parameters import Semidefinite, Theta, moved

# A root below this, a hundredth of the noise in one level, may be a zero that the search has not quite reached.
_NEARLY_ZERO = 1e-2
# A search that fails with a root above this was on its way to σ = 0.
_OVERWHELMING = 300


def optimum(criterion: Deviance, starts: Sequence[Theta], subjects: Sequence[str]) -> tuple[Point, Derivatives]:
    """`subjects` names what each block of θ stands for."""
    searches = [minimize(criterion, start) for start in starts]
    lowest = min(search.point.deviance + search.point.tolerance for search in searches)
    best = min(searches, key=lambda search: (search.point.deviance > lowest, not search.converged))
    if best.derivatives is None or not best.converged or _is_on_ridge(criterion, best.point, best.derivatives):
        raise _vanishing_sd(criterion, best.point) or _no_optimum(best, subjects)
    return _on_boundary(criterion, best.point), best.derivatives


def _roots(theta: Theta) -> list[float]:
    return sorted(root for block in theta if isinstance(block, Semidefinite) for root in block.roots)


def _on_boundary(criterion: Criterion, point: Point) -> Point:
    """With as many small roots set to zero as the deviance allows."""
    for most in reversed([root for root in _roots(point.theta) if root < _NEARLY_ZERO]):
        theta = tuple(each.without_roots_to(most) if isinstance(each, Semidefinite) else each for each in point.theta)
        if (zeroed := Point(theta, criterion(theta))).deviance <= point.deviance + point.tolerance:
            return zeroed
    return point


def _is_on_ridge(criterion: Criterion, point: Point, derivatives: Derivatives) -> bool:
    """Where the Hessian is all but singular, a search from nearby tells: on a ridge it ends elsewhere, and as low."""
    curvatures, directions = derivatives.curvatures
    flattest = directions[:, 0]
    if curvatures[0] > 1e-3 + 1e-4 * flattest**2 @ derivatives.hessian.diagonal() + derivatives.least_curvature:
        return False
    try:
        other = minimize(criterion, moved(point.theta, flattest / 2)).point
    except np.linalg.LinAlgError:
        return True
    is_same = np.allclose(_squares(other.theta), _squares(point.theta), rtol=1e-2, atol=1e-2)
    return not is_same and other.deviance < point.deviance + max(1e-6, 100 * point.tolerance)


def _squares(theta: Theta) -> Floats:
    return np.concatenate(
        [(each.value @ each.value if isinstance(each, Semidefinite) else each.value).ravel() for each in theta]
    )


def _vanishing_sd(criterion: Deviance, point: Point) -> DataError | None:
    errors = criterion.errors
    for factor, sds in errors.spread(criterion.split(point.theta)[0]).by_level.items() if errors else ():
        if min(sds.values()) < _NEARLY_ZERO * max(sds.values()):
            return DataError(
                f"the residual SD of {factor} {quoted(min(sds, key=sds.__getitem__))} falls to 0: "
                "the rest of the model accounts for all of its variation",
                "Give the errors one SD, or use fewer random terms",
            )
    return None


def _no_optimum(search: Search, subjects: Sequence[str]) -> DataError:
    theta = search.point.theta
    if max(_roots(theta), default=0) > _OVERWHELMING:
        return DataError(
            "the random effects leave no residual variance, so the likelihood has no maximum",
            "If the response is the same within each level, keep one row for each. Otherwise use fewer random terms",
        )
    blamed = list(subjects)
    if search.derivatives:
        flattest = search.derivatives.curvatures[1][:, 0]
        parts = np.split(flattest**2, np.cumsum([block.size for block in theta])[:-1])
        blamed = [subject for subject, part in zip(subjects, parts) if part.sum() > 1e-3]
    *others, last = dict.fromkeys(blamed)
    if others:
        problem = f"the data cannot tell {', '.join(others)} from {last}"
        return DataError(f"{problem}: the likelihood has no single maximum", "Leave out one of them")
    hint = "The fixed terms or the residuals account for the same variation, or the rows are too few. Simplify it"
    if last.startswith("AR(1)"):
        hint = "For a series that wanders like a random walk, model its diff() or add --method ml. Else add rows"
    return DataError(f"the data cannot identify {last}: the likelihood has no single maximum", hint)
