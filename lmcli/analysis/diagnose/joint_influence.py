"""A few rows that together move a coefficient, though each alone may not.

Rows are deleted one by one, each time the one that moves the coefficient furthest. With M = I - QQ' among the rows and
s = FQ' for that coefficient, deleting row i lowers it by sᵢeᵢ/Mᵢᵢ, a shift of variance σ²sᵢ²/Mᵢᵢ. Sweeping row i out
of e, s and M then gives those of the fit without it.
"""

import math
from collections.abc import Iterator

import numpy as np

from lmcli.analysis.diagnose.measures import Measures
from lmcli.core.types import Bools, Floats
from lmcli.frozen import Frozen

_MOST_ROWS = 5
# A set is at most one row in so many.
_ROWS_EACH = 8
_COEFFICIENTS_TRIED = 4
_STANDARD_ERRORS = 2.0
# Sets are picked for their shifts, so the shift's z² must pass this plus log n for each row.
_BEYOND_CHANCE = 3.0


class JointInfluence(Frozen):
    rows: list[int]
    coefficient: int
    # How far it falls without them: in its own units, in its standard errors, and in the shift's standard deviations.
    shift: float
    standard_errors: float
    z: float


def joint_influence(measures: Measures, q: Floats, cov_factor: Floats, candidates: Bools) -> JointInfluence | None:
    """The clearest such set among some rows, for any of the `candidates` among the coefficients."""
    most = min(_MOST_ROWS, measures.scale.df // _ROWS_EACH)
    errors = np.linalg.norm(cov_factor, axis=1) * measures.scale.sigma
    usable, sensitivities = np.flatnonzero(candidates & (errors > 0)), cov_factor @ q
    singly = np.sort(np.nan_to_num(measures.shifts(sensitivities[usable])) / errors[usable, None], axis=1)
    promise = np.r_[singly[:, ::-1][:, :most].sum(axis=1), -singly[:, :most].sum(axis=1)]
    found = [
        JointInfluence(rows, int(at), shift, abs(shift) / errors[at], abs(shift) / sd)
        for pick in np.argsort(-promise, kind="stable")[:_COEFFICIENTS_TRIED]
        if promise[pick] > _STANDARD_ERRORS / 4
        for at, sign in [(usable[pick % len(usable)], 1 if pick < len(usable) else -1)]
        for rows, shift, sd in _deletions(measures, q, sensitivities[at], sign, most)
    ]
    each_row = math.log(measures.scale.df + measures.scale.rank)

    def margin(each: JointInfluence) -> float:
        return each.z**2 - _BEYOND_CHANCE - each_row * len(each.rows)

    large = [each for each in found if len(each.rows) > 1 and each.standard_errors >= _STANDARD_ERRORS]
    return max((each for each in large if margin(each) > 0), key=margin, default=None)


def _deletions(
    measures: Measures, q: Floats, s: Floats, sign: int, most: int
) -> Iterator[tuple[list[int], float, float]]:
    """Ever larger sets, each with the shift that it makes and that shift's standard deviation."""
    e, diagonal = measures.weighted_residuals, 1 - np.einsum("ij,ij->j", q, q)
    rows: list[int] = []
    # M is never formed, since --top may ask for thousands of rows. Each sweep takes vv' off it, for one of these v.
    swept = np.zeros((0, len(e)))
    shift = variance = 0.0
    for _ in range(most):
        shifts = s * e / np.where(diagonal > 1e-6, diagonal, np.inf)
        row = int((sign * shifts).argmax())
        if sign * shifts[row] <= 0:
            return
        rows, shift, variance = [*rows, row], shift + shifts[row], variance + s[row] ** 2 / diagonal[row]
        row_of_m = (np.arange(len(e)) == row) - q[:, row] @ q - swept[:, row] @ swept
        sweep = row_of_m / diagonal[row]
        swept = np.vstack([swept, row_of_m / diagonal[row] ** 0.5])
        e, s, diagonal = e - sweep * e[row], s - sweep * s[row], diagonal - sweep * row_of_m
        yield sorted(rows), float(shift), measures.scale.sigma * float(variance) ** 0.5
