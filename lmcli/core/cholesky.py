"""Cholesky's factor R of X'X = R'R, passing over dependent columns, in the order given and without pivoting."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from lmcli.core.types import Bools, Floats

_BLOCK = 64


class Cholesky(NamedTuple):
    """Both matrices are square. A column that is not kept has a row of zeros in `r`, and no part in `r_inverse`."""

    r: Floats
    r_inverse: Floats
    kept: Bools


def cholesky(gram: Floats, floors: Floats) -> Cholesky:
    """A column is kept if its residual sum of squares, on the kept columns before it, is above its floor."""
    factor = Cholesky(np.zeros(gram.shape), np.zeros(gram.shape), np.zeros(len(gram), dtype=bool))
    _fill(gram, floors, *factor)
    return factor


def _fill(gram: Floats, floors: Floats, r: Floats, inverse: Floats, kept: Bools) -> None:
    """LAPACK factors a small block whose columns are all kept. Any other is cut in two."""
    above = gram.diagonal() > floors
    if not above.any():
        return
    if len(gram) <= _BLOCK and above.all():
        with suppress(np.linalg.LinAlgError):
            whole = np.linalg.cholesky(gram).T
            if len(gram) == 1 or (whole.diagonal() ** 2 > floors).all():
                r[:], inverse[:], kept[:] = whole, np.linalg.inv(whole), True
                return
    cut = len(gram) // 2
    if len(gram) <= _BLOCK and not above.all():
        cut = max(int(above.argmin()), 1)
    a, b = slice(cut), slice(cut, None)
    _fill(gram[a, a], floors[a], r[a, a], inverse[a, a], kept[a])
    r[a, b] = shared = inverse[a, a].T @ gram[a, b]
    _fill(gram[b, b] - shared.T @ shared, floors[b], r[b, b], inverse[b, b], kept[b])
    if kept[b].any():
        inverse[a, b] = -(inverse[a, a] @ shared) @ inverse[b, b]
