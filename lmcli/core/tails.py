"""Tail probabilities and quantiles."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import LazyLoader, find_spec, module_from_spec
from threading import Thread

import numpy as np
import scipy

from lmcli.core.types import Floats

# Tails are accurate down to here. A smaller one is given as this bound, never as 0.
SMALLEST_P = 1e-300


@contextmanager
def loading_meanwhile() -> Iterator[None]:
    """scipy.special takes a tenth of a second to load, which can pass while the data is read."""
    # It takes every name that numpy has. These would be a third of its time, and it uses none of them.
    for name in ("f2py", "testing", "random", "polynomial", "fft"):
        _load_on_first_use(name)
    loader = Thread(target=import_module, args=("scipy.special",), daemon=True)
    loader.start()
    yield
    loader.join()


def _load_on_first_use(name: str) -> None:
    """A subpackage of numpy, by the recipe in importlib's documentation."""
    if f"numpy.{name}" in sys.modules or not (spec := find_spec(f"numpy.{name}")) or not spec.loader:
        return
    spec.loader = LazyLoader(spec.loader)
    sys.modules[spec.name] = module = module_from_spec(spec)
    spec.loader.exec_module(module)
    setattr(np, name, module)


def t_p_value(t: Floats | float, df: Floats | float) -> Floats:
    """Two-sided."""
    return np.maximum(2 * scipy.special.stdtr(df, -np.abs(t)), SMALLEST_P)


def f_p_value(f: float, df1: float, df2: float) -> float:
    p = float(scipy.special.fdtrc(df1, df2, f))
    return max(_far_f_tail(f, df1, df2) if p < 1e-100 and np.isfinite(f) else p, SMALLEST_P)


def chi2_p_value(statistic: float, df: float) -> float:
    return max(float(scipy.special.chdtrc(df, statistic)), SMALLEST_P)


def t_multiplier(level: float, df: Floats | float) -> Floats:
    return -scipy.special.stdtrit(df, (1 - level) / 2)


def chi2_quantile(p: Floats, df: float) -> Floats:
    return scipy.special.chdtri(df, 1 - p)


def normal_quantile(p: Floats) -> Floats:
    return scipy.special.ndtri(p)


def order_statistic_bounds(shares: Floats, n: int) -> tuple[Floats, Floats]:
    """The central 95% of the normal order statistics that stand at these shares of n values."""
    ranks = shares * n + 0.5
    low, high = (scipy.special.ndtri(scipy.special.betaincinv(ranks, n + 1 - ranks, tail)) for tail in (0.025, 0.975))
    return low, high


def _far_f_tail(f: float, df1: float, df2: float) -> float:
    """fdtrc can underflow near 1e-250. This is the incomplete beta function's series, scaled in logs."""
    a, b, odds = df2 / 2, df1 / 2, df1 * f / df2
    lead = -a * np.log1p(odds) - (b - 1) * np.log1p(1 / odds) - np.log(a) - scipy.special.betaln(a, b)
    # 2F1(1, 1 - b; a + 1; -1/odds), whose terms shrink fast this far out.
    steps = np.arange(200)
    terms = np.cumprod((b - 1 - steps) / (a + 1 + steps) / odds)
    return float(np.exp(lead) * (1 + terms[: np.abs(terms).argmin() + 1].sum()))
