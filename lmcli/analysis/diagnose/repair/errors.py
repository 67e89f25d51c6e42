"""Repairs that change the errors: a variance function, or AR(1). Each is fitted by maximum likelihood, in turns with
the coefficients."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from msgspec.structs import replace

from lmcli.analysis.diagnose.refit import Refit
from lmcli.analysis.diagnose.repair.change import Autoregression, Step, Variance
from lmcli.analysis.diagnose.spread import spreads
from lmcli.core.types import Floats, Ints
from lmcli.formula.error_terms import ErrorTerms
from lmcli.formula.syntax import Node
from lmcli.formula.terms import Term

_MOST_SPREADS = 3
_MOST_LEVELS = 30
_FEWEST_IN_LEVEL = 3
_MOST_TURNS = 12
# What an exponential must gain over a power, which is the usual form and is estimated with the model.
_EXPONENTIAL = 4.0
# The most that log SD may change along its covariate.
_WIDEST = 10.0


def variances(fit: Refit, least: Mapping[Node, float]) -> Iterator[Step]:
    """With absorbed terms only weights can be given, and so only the exponential form."""

    def step(change: Variance, after: Refit, parameters: int = 1, charge: float = 0.0) -> Step:
        if change.rate is None:
            follows = fit.sample.factor_part(change.follows) if isinstance(change.follows, str) else change.follows
            after = _with_errors(after, variance=follows and Term((follows,)), of_fitted=follows is None)
        return Step(change, after, after.bic - fit.bic + parameters * math.log(fit.n), charge)

    can_estimate = not fit.formula.absorbed
    for spread in spreads(fit)[:_MOST_SPREADS]:
        if isinstance(follows := spread.follows, str):
            counts = np.unique(fit.of_used(fit.sample.factors[follows]), return_counts=True)[1]
            if can_estimate and len(counts) <= _MOST_LEVELS and counts.min() >= _FEWEST_IN_LEVEL:
                yield step(Variance(follows), by_level(fit, fit.sample.factors[follows]), len(counts) - 1)
            continue
        x = fit.fitted if follows is None else fit.sample.values(follows)
        if can_estimate and fit.of_used(x).min() > 0 and (follows is None or least.get(follows, 0) > 0):
            yield step(Variance(follows), with_power(fit, x))
        if follows is not None:
            after = _log_linear(fit, x)
            rate = float(np.log(after.sds[x.argmax()] / after.sds[x.argmin()]) / np.ptp(x))
            centre = float(f"{x.mean():.10g}") * (abs(rate * x.mean()) > _WIDEST)
            yield step(Variance(follows, rate, centre), after, charge=_EXPONENTIAL)


def _with_errors(fit: Refit, **changes: Any) -> Refit:
    """So that its formula says what its errors are."""
    errors = replace(fit.formula.errors or ErrorTerms(None, False, None, None), **changes)
    return replace(fit, formula=replace(fit.formula, errors=errors))


def _in_turns(fit: Refit, turn: Callable[[Refit], Refit]) -> Refit:
    for _ in range(_MOST_TURNS):
        fit, before = turn(fit), fit.bic
        if before - fit.bic < 0.01:
            break
    return fit


def by_level(fit: Refit, codes: Ints) -> Refit:
    counts = np.bincount(fit.of_used(codes), minlength=codes.max() + 1)

    def turn(each: Refit) -> Refit:
        variances = np.bincount(each.of_used(codes), each.residuals**2, len(counts)) / counts.clip(1)
        return replace(each, sds=each.sds * np.sqrt((variances / variances[counts > 0].mean()).clip(1e-6))[codes])

    return _in_turns(fit, turn)


def with_power(fit: Refit, x: Floats) -> Refit:
    return _log_linear(fit, np.log(np.abs(x).clip(1e-12 * np.abs(x).max())))


def _log_linear(fit: Refit, z: Floats) -> Refit:
    """With SD = exp(θz). For a centred z the deviance is n log Σ e² exp(-2θz), which is convex in θ."""
    z = (z - fit.of_used(z).mean()) / (np.ptp(z) or 1)
    used = fit.of_used(z)

    def turn(each: Refit) -> Refit:
        squares, theta = (each.residuals * each.of_used(each.sds)) ** 2, float(np.log(each.sds) @ z / (z @ z or 1))
        for _ in range(6):
            shares = squares * np.exp(-2 * theta * used)
            mean = shares @ used / shares.sum()
            step = mean / (2 * shares @ (used - mean) ** 2 / shares.sum() + 1e-12)
            theta = min(max(theta + min(max(step, -2), 2), -_WIDEST), _WIDEST)
        return replace(each, sds=np.exp(theta * z))

    return _in_turns(fit, turn)


def autoregression(fit: Refit, correlation: float) -> Step:
    """A sample has no neighbours, so its gain is worked out from the `correlation` in all the rows."""
    fit = _with_errors(fit, correlation="ar1")
    if not fit.sample.is_whole:
        return Step(
            Autoregression(correlation), fit, fit.n * math.log(1 - min(correlation**2, 0.998)) + math.log(fit.n)
        )
    after = with_rho(fit)
    return Step(Autoregression(after.rho), after, after.bic - fit.bic + math.log(fit.n))


def with_rho(fit: Refit) -> Refit:
    if fit.parts:
        return min((replace(fit, rho=rho) for rho in np.linspace(-0.9, 0.9, 19).tolist()), key=lambda each: each.bic)
    rhos = np.linspace(-0.999, 0.999, 1999)

    def turn(each: Refit) -> Refit:
        e = each.of_used(each.errors) * each.root_weights
        later, earlier, starts = e[1:][each.follows], e[:-1][each.follows], e[np.r_[True, ~each.follows]]
        rss = e @ e - 2 * rhos * (later @ earlier) + rhos**2 * (earlier @ earlier - starts @ starts)
        return replace(each, rho=float(rhos[(len(e) * np.log(rss) - len(starts) * np.log(1 - rhos**2)).argmin()]))

    return _in_turns(fit, turn)
