"""Whether the residuals of an all but exact fit are no more than the rounding of the numbers in the file."""

from collections.abc import Iterable

import numpy as np

from lmcli.core.types import Floats

_UNEXPLAINED = 1e-4
# A covariate written with fewer digits was more likely set than rounded.
_FEWEST_DIGITS = 5


def is_rounding(
    unexplained: float, residuals: Floats, response: Floats, slopes: Iterable[tuple[float, Floats]] = ()
) -> bool:
    """`unexplained` is 1 - R², and each slope comes with its covariate's values."""
    if unexplained > _UNEXPLAINED:
        return False
    variances = sum(((slope * _steps(x, _FEWEST_DIGITS)) ** 2 for slope, x in slopes), _steps(response, 1) ** 2) / 12
    squares = residuals**2
    return bool(np.median(squares) <= 6 * variances.mean() and (squares <= 12 * (variances + variances.mean())).all())


def _steps(values: Floats, fewest_digits: int) -> Floats:
    """The unit of each value's last digit, whether the column is written to so many decimals or significant digits."""
    leading = 10 ** np.floor(np.log10(np.abs(values).clip(1e-290)))
    significant, fixed = (_coarsest(values, units) for units in (leading, np.full(len(values), leading.max())))
    steps = np.maximum(significant, fixed.clip(max=1))
    is_set = (significant > leading * 1.5 / 10 ** (fewest_digits - 1)).all() or (fewest_digits > 1 and fixed[0] >= 1)
    return steps * (not is_set)


def _coarsest(values: Floats, units: Floats) -> Floats:
    """The units, over the least power of ten that makes every value a whole number of them."""
    for _ in range(15):
        counts = values / units
        if (np.abs(counts - counts.round()) <= 1e-15 * np.abs(counts)).all():
            break
        units = units / 10
    return units
