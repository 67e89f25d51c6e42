"""Cholesky factors that pass over weak columns, in the order given and without pivoting."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from lmcli.core.types import Bools, Floats

_WHOLE = 64


class Triangle(NamedTuple):
    """A weak column has its coordinates in `root`, but no row there and no place in `inverse`."""

    root: Floats
    inverse: Floats
    strong: Bools


def cholesky(gram: Floats, floors: Floats) -> Triangle:
    """A column is weak when the sum of squares that earlier strong ones leave is at most its floor."""
    triangle = Triangle(np.zeros(gram.shape), np.zeros(gram.shape), np.zeros(len(gram), dtype=bool))
    _fill(gram, floors, *triangle)
    return triangle


def _fill(gram: Floats, floors: Floats, root: Floats, inverse: Floats, strong: Bools) -> None:
    hopeful = gram.diagonal() > floors
    if not hopeful.any():
        return
    if len(gram) <= _WHOLE and hopeful.all():
        with suppress(np.linalg.LinAlgError):
            whole = np.linalg.cholesky(gram).T
            if len(gram) == 1 or (whole.diagonal() ** 2 > floors).all():
                root[:], inverse[:], strong[:] = whole, np.linalg.inv(whole), True
                return
    cut = len(gram) // 2
    if len(gram) <= _WHOLE and not hopeful.all():
        cut = max(int(hopeful.argmin()), 1)
    a, b = slice(cut), slice(cut, None)
    _fill(gram[a, a], floors[a], root[a, a], inverse[a, a], strong[a])
    root[a, b] = shared = inverse[a, a].T @ gram[a, b]
    _fill(gram[b, b] - shared.T @ shared, floors[b], root[b, b], inverse[b, b], strong[b])
    if strong[b].any():
        inverse[a, b] = -(inverse[a, a] @ shared) @ inverse[b, b]
