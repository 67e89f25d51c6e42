"""The few rows that `diagnose` keeps."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np

from lmcli.analysis.diagnose.measures import Measures, ResidualScale
from lmcli.core.types import Floats, Index, Ints

_EXTREMES = 40


@dataclass(frozen=True)
class RowSet:
    """Some rows. The last axis of each array runs over them."""

    files: np.ndarray
    lines: Ints
    ids: np.ndarray
    weighted_residuals: Floats
    leverage: Floats
    # Without the offsets.
    fitted: Floats
    root_weights: Floats
    values: Floats
    # Each grouping's cell, as a number.
    cells: Ints
    # In the coordinates of a RowProjector.
    q: Floats

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, index: Index) -> RowSet:
        return RowSet(*(getattr(self, each.name)[..., index] for each in fields(self)))

    @staticmethod
    def joined(sets: list[RowSet]) -> RowSet:
        return RowSet(
            *(np.concatenate([getattr(rows, each.name) for rows in sets], axis=-1) for each in fields(RowSet))
        )

    def measures(self, scale: ResidualScale) -> Measures:
        return Measures(scale, self.weighted_residuals, self.leverage)

    @property
    def places(self) -> list[tuple[str, int]]:
        return list(zip(self.files.tolist(), self.lines.tolist()))


def notable(measures: Measures, top: int) -> Ints:
    """Rows of leverage 1, and the extremes of Cook's distance, residual and leverage, in input order."""
    chosen = measures.leverage == 1
    wanted = ((measures.cooks_distance, max(top, _EXTREMES)), (np.abs(measures.studentized_internal), _EXTREMES))
    for values, count in (*wanted, (measures.leverage, _EXTREMES // 4)):
        if len(values) <= count:
            return np.arange(len(values))
        values = np.where(values > 0, values, 0)
        cut = np.partition(values, -count)[-count]
        chosen |= values > cut
        chosen[np.flatnonzero(values == cut)[: count - np.count_nonzero(values > cut)]] = True
    return np.flatnonzero(chosen)
