"""The absorbed levels' part of the hat matrix, in the notation of equations.py."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from lmcli.core.types import Floats, Ints
from lmcli.frozen import Frozen


class LevelLeverage(Frozen):
    """d'(D'WD)⁻d for rows d of D. It is 1/N within a level, plus z'S⁻z, where z is d₂ less its level's row of N⁻¹C."""

    largest: int
    inverse_weights: Floats
    # Where each other term's levels start among the m; N⁻¹C; and a root of S⁻, (m, m).
    starts: dict[int, int]
    shares: csr_array
    root: Floats
    # Otherwise it is the largest term's alone, which is a lower bound.
    is_exact: bool

    def between(self, left: Sequence[Ints], right: Sequence[Ints]) -> Floats:
        """For pairs of rows, each given by its codes in every term."""
        own, other = left[self.largest], right[self.largest]
        products = self.inverse_weights[own] * (own == other)
        batch = 2**18 // max(len(self.root), 1)
        for start in range(0, len(own), batch) if self.starts else ():
            rows = slice(start, start + batch)
            z = self._times_root(left, rows)
            products[rows] += np.einsum("ij,ij->i", z, z if left is right else self._times_root(right, rows))
        return products

    def _times_root(self, codes: Sequence[Ints], rows: slice) -> Floats:
        z = sum(self.root[start + codes[term][rows]] for term, start in self.starts.items())
        return z - self.shares[codes[self.largest][rows]] @ self.root
