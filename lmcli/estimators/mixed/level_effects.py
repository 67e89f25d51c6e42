"""One random term's predicted effects, level by level."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from lmcli.core.types import Floats
from lmcli.data.cells.levels import cell_order
from lmcli.data.dictionary import Dictionary
from lmcli.design.recipe import Grouping
from lmcli.estimators.mixed.random_structure import Block
from lmcli.frozen import Frozen


class LevelEffects(Frozen):
    """On the term's orthonormal columns."""

    block: Block
    grouping: Grouping
    levels: Dictionary
    # Λ, and σ
    factor: Floats
    sigma: float
    # (J, q, r + 1), and the conditional covariances over σ², (J, q, q).
    modes: Floats
    covariances: Floats

    def in_order(self, orders: Mapping[str, Sequence[str]]) -> Iterator[tuple[str, list[float], list[float]]]:
        """Each level, with its effects on the raw columns and their conditional SDs."""
        cells, to_raw = self.levels.cells, self.block.to_raw
        estimates = (self.modes[:, :, -1] @ to_raw.T + 0.0).tolist()
        variances = np.einsum("ab,jbc,ac->ja", to_raw, self.covariances, to_raw)
        errors = (self.sigma * np.sqrt(np.maximum(variances, 0))).tolist()
        for at in cell_order(cells, self.grouping, orders):
            yield ":".join(cells[at]), estimates[at], errors[at]
