"""Solves Sx = b, for a positive semidefinite S and several columns b at once."""

from collections.abc import Callable, Iterator

import numpy as np

from lmcli.core.types import Floats

Operator = Callable[[Floats], Floats]

# Residuals are measured against the length of the column of data that b was summed from.
_TOLERANCE = 1e-13
# Where S is singular, rounding leaves a part of b that no x can give, and there the steps stall or diverge.
_TOLERANCE_IF_STUCK = 1e-10
_PATIENCE = 50


class ConjugateGradients:
    """It keeps the best x so far, so that the preconditioner can be changed on the way."""

    def __init__(self, times: Operator, b: Floats, row_weights: Floats, squares: Floats) -> None:
        """A residual r has the squared length Σ r² / row_weights, and `squares` has that of each column of data."""
        self._times, self._b, self._inverse_weights, self._squares = times, b, 1 / row_weights, squares
        self.x = np.zeros(b.shape)
        self._least = self._sizes(b)
        self._open = np.flatnonzero(self._least > _TOLERANCE**2 * squares)

    @property
    def has_converged(self) -> bool:
        return not len(self._open)

    def steps(self, precondition: Operator) -> Iterator[None]:
        """They end when every column has converged."""
        x = self.x[:, self._open]
        residual = self._b[:, self._open] - self._times(x)
        direction, product, idle = np.zeros(x.shape), np.ones(x.shape[1]), np.zeros(x.shape[1])
        while len(columns := self._open):
            preconditioned = precondition(residual)
            earlier, product = product, _dots(residual, preconditioned)
            direction = preconditioned + direction * _ratios(product, earlier)
            image = self._times(direction)
            step = _ratios(product, _dots(direction, image))
            x += direction * step
            residual -= image * step

            sizes = self._sizes(residual)
            better = sizes < self._least[columns]
            self.x[:, columns[better]], self._least[columns[better]] = x[:, better], sizes[better]
            least = self._least[columns]
            idle = np.where(better, 0, idle + 1)
            tolerance = np.where((sizes > 1e4 * least) | (idle > _PATIENCE), _TOLERANCE_IF_STUCK, _TOLERANCE)
            if not (still := least > tolerance**2 * self._squares[columns]).all():
                self._open, product, idle = columns[still], product[still], idle[still]
                x, residual, direction = (np.ascontiguousarray(each[:, still]) for each in (x, residual, direction))
            yield

    def _sizes(self, residual: Floats) -> Floats:
        return self._inverse_weights @ residual**2


def _dots(left: Floats, right: Floats) -> Floats:
    return np.einsum("ij,ij->j", left, right)


def _ratios(above: Floats, below: Floats) -> Floats:
    return np.divide(above, below, out=np.zeros(len(above)), where=below > 0)
