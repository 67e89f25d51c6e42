"""A trend for the eye: at each point, a straight line fitted to the data near it, with Gaussian weights."""

import numpy as np

from lmcli.core.types import Floats

_POINTS = 100


def smoothed(x: Floats, y: Floats, low: float, high: float) -> tuple[Floats, Floats]:
    """From `low` to `high`. Rows with no y are passed over."""
    x, y, grid = x[~np.isnan(y)], y[~np.isnan(y)], np.linspace(low, high, _POINTS)
    if len(x) < 3 or not high > low:
        return grid[:0], grid[:0]
    # The weights' SD is half of the distance within which this share of the data lies.
    span = np.clip(4 / len(x) ** 0.5, 0.2, 0.7)
    gaps = (x - grid[:, None]) / (high - low)
    # The distance has kinks as the nearest rows change, so it is smoothed too.
    near = np.exp(-(((grid - grid[:, None]) / (high - low) / 0.08) ** 2))
    widths = (near @ np.quantile(np.abs(gaps), span, axis=1) / near.sum(axis=1)).clip(0.02) / 2
    squares = (gaps / widths[:, None]) ** 2
    weights = np.exp((squares.min(axis=1, keepdims=True) - squares) / 2)
    weights /= weights.sum(axis=1, keepdims=True)
    centres = (weights * gaps).sum(axis=1)
    centred = gaps - centres[:, None]
    # Where the near rows share one x, the slope is held to zero.
    slopes = (weights * centred) @ y / ((weights * centred**2).sum(axis=1) + (widths / 20) ** 2)
    return grid, weights @ y - slopes * centres
