"""Whether the data can identify a point's fitted value, when some columns are aliased."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lmcli.core.types import Bools, Floats
from lmcli.estimation.fit import Fit


@dataclass(frozen=True)
class Constraints:
    """Combinations of the basis that are zero in every training row, and must be so at an estimable point."""

    vectors: Floats
    tolerances: Floats

    @staticmethod
    def of(fit: Fit) -> Constraints:
        vectors = fit.design.matrix @ fit.null_vectors
        vectors = vectors[:, vectors.any(axis=0)]
        norms = fit.sample.norms
        allowed = (1e-8 * norms + 100 * fit.sample.rounding) / fit.sample.total_weight**0.5
        return Constraints(vectors, allowed @ np.abs(vectors))

    def hold(self, products: Floats) -> Bools:
        """`products` has a row for each vector and a column for each point."""
        return np.logical_and.reduce(np.abs(products) <= self.tolerances[:, None])
