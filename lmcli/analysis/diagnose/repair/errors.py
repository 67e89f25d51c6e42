"""Repairs that change the errors: a variance function, or AR(1). Each is fitted by maximum likelihood, in turns with
the coefficients."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from lmcli.analysis.diagnose.refit import Refit
from lmcli.analysis.diagnose.repair.change import Autoregression, Step, Variance
from lmcli.analysis.diagnose.spread import spreads
from lmcli.core.types import Floats, Ints
from lmcli.formula.syntax import Node

_MOST_SPREADS = 3
_MOST_LEVELS = 30
_FEWEST_IN_LEVEL = 3
_MOST_TURNS = 12
# What an exponential must gain over a power, which is the usual form and is estimated with the model.
_EXPONENTIAL = 4.0
# The most that log SD may change along its covariate.
_WIDEST = 10.0


def variances(fit: Refit, least: Mapping[Node, float]) -> Iterator[Step]:
    for spread in spreads(fit)[:_MOST_SPREADS]:
        if isinstance(follows := spread.follows, str):
            yield from _by_level(fit, follows, fit.sample.factors[follows])
            continue
        x = fit.fitted if follows is None else fit.sample.values(follows)
        lowest = fit.of_used(x).min()
        if lowest > 0 and (follows is None or least.get(follows, 0) > 0):
            after = _log_linear(fit, np.log(x.clip(lowest)))
            yield Step(Variance(follows), after, after.bic - fit.bic + math.log(fit.n))
        if follows is not None:
            after = _log_linear(fit, x)
            rate = float(np.log(after.sds[x.argmax()] / after.sds[x.argmin()]) / np.ptp(x))
            change = Variance(follows, rate, float(x.mean()) * (abs(rate * x.mean()) > _WIDEST))
            yield Step(change, after, after.bic - fit.bic + math.log(fit.n), _EXPONENTIAL)


def _in_turns(fit: Refit, turn: Callable[[Refit], Refit]) -> Refit:
    for _ in range(_MOST_TURNS):
        fit, before = turn(fit), fit.bic
        if before - fit.bic < 0.01:
            break
    return fit


def _by_level(fit: Refit, name: str, codes: Ints) -> Iterator[Step]:
    index = np.unique(codes, return_inverse=True)[1]
    counts = np.bincount(fit.of_used(index), minlength=index.max() + 1)

    def turn(each: Refit) -> Refit:
        variances = np.bincount(each.of_used(index), each.residuals**2) / counts
        return replace(each, sds=each.sds * np.sqrt(variances.clip(1e-6 * variances.max()))[index])

    if len(counts) <= _MOST_LEVELS and counts.min() >= _FEWEST_IN_LEVEL:
        after = _in_turns(fit, turn)
        yield Step(Variance(name), after, after.bic - fit.bic + (len(counts) - 1) * math.log(fit.n))


def _log_linear(fit: Refit, z: Floats) -> Refit:
    """With SD = exp(θz). For a centred z the deviance is n log Σ e² exp(-2θz), which is convex in θ."""
    z = (z - fit.of_used(z).mean()) / np.ptp(z)
    used = fit.of_used(z)

    def turn(each: Refit) -> Refit:
        squares, theta = (each.residuals * each.of_used(each.sds)) ** 2, float(np.log(each.sds) @ z / (z @ z))
        for _ in range(6):
            shares = squares * np.exp(-2 * theta * used)
            mean = shares @ used / shares.sum()
            step = mean / (2 * shares @ (used - mean) ** 2 / shares.sum() + 1e-12)
            theta = min(max(theta + min(max(step, -2), 2), -_WIDEST), _WIDEST)
        return replace(each, sds=np.exp(theta * z))

    return _in_turns(fit, turn)


def autoregression(fit: Refit, correlation: float) -> Step:
    """A sample has no neighbours, so its gain is worked out from the `correlation` in all the rows."""
    if not fit.sample.is_whole:
        return Step(
            Autoregression(correlation), fit, fit.n * math.log(1 - min(correlation**2, 0.998)) + math.log(fit.n)
        )
    rhos = np.linspace(-0.999, 0.999, 1999)

    def turn(each: Refit) -> Refit:
        e = each.of_used(each.errors) * each.root_weights
        later, earlier, starts = e[1:][each.follows], e[:-1][each.follows], e[np.r_[True, ~each.follows]]
        rss = e @ e - 2 * rhos * (later @ earlier) + rhos**2 * (earlier @ earlier - starts @ starts)
        return replace(each, rho=float(rhos[(len(e) * np.log(rss) - len(starts) * np.log(1 - rhos**2)).argmin()]))

    after = _in_turns(fit, turn)
    return Step(Autoregression(after.rho), after, after.bic - fit.bic + math.log(fit.n))
