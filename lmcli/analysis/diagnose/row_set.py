"""The few rows that `diagnose` keeps."""

from __future__ import annotations

import numpy as np
from msgspec.structs import astuple, replace

from lmcli.analysis.diagnose.measures import Measures, ResidualScale
from lmcli.core.types import Floats, Index, Ints
from lmcli.frozen import Frozen

EXTREMES = 40


class RowSet(Frozen):
    """Some rows. The last axis of each array runs over them."""

    files: np.ndarray
    lines: Ints
    ids: np.ndarray
    # Hashes of its unit or ID, and of its level of each random or absorbed term.
    group_keys: Ints
    level_keys: Ints
    residuals: Floats
    weighted_residuals: Floats
    leverage: Floats
    coefficient_leverage: Floats
    # Without the offsets.
    fitted: Floats
    root_weights: Floats
    # The numeric columns as they were read, the model's variables, and its factors' levels.
    numbers: Floats
    values: Floats
    labels: np.ndarray
    # In the coordinates of a RowProjector.
    q: Floats

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, index: Index) -> RowSet:
        return RowSet(*(array[..., index] for array in astuple(self)))

    @staticmethod
    def joined(sets: list[RowSet]) -> RowSet:
        return RowSet(*(np.concatenate(arrays, axis=-1) for arrays in zip(*map(astuple, sets))))

    def positions_of(self, others: RowSet) -> Ints:
        """-1 for a row that is not here."""
        positions = {place: at for at, place in enumerate(self.places)}
        return np.array([positions.get(place, -1) for place in others.places], dtype=int)

    def followed_by(self, others: RowSet) -> RowSet:
        """With those of the others that it lacks, and no rows of Q."""
        rest = others[self.positions_of(others) < 0]
        return RowSet.joined([replace(each, q=each.q[:0]) for each in (self, rest)])

    def measures(self, scale: ResidualScale) -> Measures:
        return Measures(scale, self.weighted_residuals, self.leverage, self.coefficient_leverage)

    @property
    def places(self) -> list[tuple[str, int]]:
        return list(zip(self.files.tolist(), self.lines.tolist()))


def notable(measures: Measures, top: int) -> Ints:
    """Rows of leverage 1, and the extremes of Cook's distance, residual and leverage, in input order."""
    chosen = measures.leverage == 1
    wanted = ((measures.cooks_distance, max(top, EXTREMES)), (np.abs(measures.studentized_internal), EXTREMES))
    for values, count in (*wanted, (measures.leverage, EXTREMES // 4)):
        if len(values) <= count:
            return np.arange(len(values))
        values = np.where(values > 0, values, 0)
        cut = np.partition(values, -count)[-count]
        chosen |= values > cut
        chosen[np.flatnonzero(values == cut)[: count - np.count_nonzero(values > cut)]] = True
    return np.flatnonzero(chosen)
