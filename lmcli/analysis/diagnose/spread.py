"""What the size of the residuals follows. It is judged by their ranks, which a long tail does not fool."""

from collections.abc import Mapping

import numpy as np

from lmcli.analysis.diagnose.refit import Refit
from lmcli.core.tails import chi2_p_value
from lmcli.core.types import Floats, Ints
from lmcli.formula.syntax import Node
from lmcli.frozen import Frozen

_CLEAR = 0.05


class Spread(Frozen):
    # A factor's name, a covariate, or None for the fitted values.
    follows: str | Node | None
    # Of the residuals' sizes: the top third over the bottom third, or the widest level over the narrowest.
    ratio: float
    p_value: float


def spreads(fit: Refit) -> list[Spread]:
    factors = {name: fit.of_used(codes) for name, codes in fit.sample.factors.items()}
    covariates = {x: fit.of_used(fit.sample.values(x)) for x in fit.sample.covariates(fit.formula)}
    return clear_spreads(fit.measures.studentized_internal, factors, covariates, fit.of_used(fit.fitted))


def clear_spreads(
    studentized: Floats, factors: Mapping[str, Ints], covariates: Mapping[Node, Floats], fitted: Floats
) -> list[Spread]:
    """The clearest first."""
    sizes = np.nan_to_num(np.abs(studentized))
    if len(sizes) < 6:
        return []
    ranks = _ranks(sizes)
    found = [_between(name, codes, sizes, ranks) for name, codes in factors.items()]
    found += [_along(x, values, sizes, ranks) for x, values in covariates.items()]
    found.append(_along(None, fitted, sizes, ranks))
    clear = [each for each in found if each and each.p_value < _CLEAR and 0 < each.ratio < np.inf]
    # With one covariate, the fitted values tie with it.
    return sorted(clear, key=lambda each: float(f"{each.p_value:.3e}"))


def _ranks(values: Floats) -> Floats:
    ranks = values.argsort().argsort() - (len(values) - 1) / 2
    return ranks / ranks.std()


def _along(follows: Node | None, x: Floats, sizes: Floats, ranks: Floats) -> Spread | None:
    if x.std() <= 1e-13 * abs(x[0]):
        return None
    lower, upper = np.quantile(x, [1 / 3, 2 / 3])
    sides = (x <= lower, x >= upper) if lower < upper else (x < x.mean(), x > x.mean())
    low, high = (float(np.sqrt((sizes[side] ** 2).mean())) for side in sides)
    # The far values of a skewed covariate would otherwise decide the test.
    x = x.clip(*np.quantile(x, [0.05, 0.95])) if lower < upper else x
    z = ranks @ (x - x.mean()) / x.std() / len(x) ** 0.5
    return Spread(follows, high / low if low else np.inf, chi2_p_value(z**2, 1))


def _between(name: str, codes: Ints, sizes: Floats, ranks: Floats) -> Spread | None:
    _, index, counts = np.unique(codes, return_inverse=True, return_counts=True)
    widths = np.sqrt(np.bincount(index, sizes**2) / counts)[counts > 2]
    if len(widths) < 2 or not widths.min():
        return None
    between = float((np.bincount(index, ranks) ** 2 / counts).sum())
    return Spread(name, widths.max() / widths.min(), chi2_p_value(between, len(counts) - 1))
