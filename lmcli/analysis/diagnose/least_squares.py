"""Least squares on a sample that is held in memory, by the normal equations: X is (columns, n), and X'X = R'R."""

from functools import cached_property

from lmcli.analysis.diagnose.statistics import SPANNED
from lmcli.core.cholesky import cholesky
from lmcli.core.types import Floats


class LeastSquares:
    def __init__(self, x: Floats, total_weight: float) -> None:
        """Before they are whitened the columns reach ±1, so one that is far shorter is only rounding."""
        self._x, gram = x, x @ x.T
        _, self._r_inverse, self.kept = cholesky(gram, SPANNED * gram.diagonal().clip(SPANNED * total_weight))

    def coefficients(self, y: Floats) -> Floats:
        """The second step wins back the digits that the normal equations lose."""
        first = self._solved(y)
        return first + self._solved(self.left(y, first))

    def left(self, y: Floats, coefficients: Floats) -> Floats:
        return y - coefficients @ self._x

    def _solved(self, y: Floats) -> Floats:
        return self._r_inverse @ ((self._x @ y) @ self._r_inverse)

    @cached_property
    def q(self) -> Floats:
        return self._r_inverse[:, self.kept].T @ self._x

    @property
    def cov_factor(self) -> Floats:
        """Of the columns that are kept."""
        return self._r_inverse[self.kept][:, self.kept]
