"""Whether sums in plain doubles are accurate enough for a solution, or must be taken again in double-double.

Each sum carries a rounding error of about 1e-16 of its size. The tests here bound how far a solution magnifies that.
"""

import numpy as np

from lmcli.core.qr import Residuals
from lmcli.core.types import Floats, Ints
from lmcli.design.centring import MOST_INFLATION
from lmcli.estimators.solution import Solution

# Sums of indicators are counts, and mostly exact.
_MOST_INDICATOR_INFLATION = 1e6
_MOST_PILOT_GAIN = 1e6


class NeedsRefinement(Exception):
    """Plain sums cannot give this result to full accuracy."""


def is_accurate(solution: Solution) -> bool:
    """Given that the columns which look aliased truly are."""
    if solution.sums.is_precise:
        return True
    design = solution.design
    lengths = design.matrix.sizes(solution.sums.norms)
    regressed = solution.qr.residuals_of([design.response_column, design.constant_column, *design.extra_columns])
    return not (
        _is_ill_conditioned(solution, lengths[: len(design)])
        or _has_cancelled(regressed, lengths)
        or _pilot_has_cancelled(solution)
    )


def suspected_aliases(solution: Solution) -> Ints:
    """The columns that look aliased, and that only the rows can tell from nearly aliased ones.

    A column of zeros, such as an empty cell's, needs no proof."""
    design, sums = solution.design, solution.sums
    lengths = design.matrix.sizes(sums.norms)[: len(design)]
    return np.flatnonzero(~solution.kept & (lengths > 0) & (not sums.is_precise))


def _is_ill_conditioned(solution: Solution, lengths: Floats) -> bool:
    """By each column's variance inflation: its sum of squares times its entry of diag (X'WX)⁻¹."""
    working, raw = (np.einsum("ij,ij->i", f, f) * lengths**2 for f in (solution.r_inverse, solution.cov_factor))
    numeric = solution.design.is_numeric & solution.kept
    return bool(
        (working > _MOST_INDICATOR_INFLATION).any() or (np.maximum(working, raw)[numeric] > MOST_INFLATION).any()
    )


def _has_cancelled(residuals: Residuals, lengths: Floats) -> bool:
    """Whether some residual sum of squares is a small difference of large sums."""
    before = ((lengths[:, None] * residuals.combinations.high) ** 2).sum(axis=0)
    return bool((before > MOST_INFLATION * np.where(residuals.are_zero, 0, residuals.sum_of_squares)).any())


def _pilot_has_cancelled(solution: Solution) -> bool:
    """The pilot fit is taken off each row's response in doubles, which loses digits if it leaves very little."""
    pilot, norms = solution.sums.basis.centring.pilot, solution.sums.norms
    return pilot is not None and ((pilot * norms[: len(pilot)]) ** 2).sum() > _MOST_PILOT_GAIN * solution.rss
