"""What random effects add to a prediction.

A row of known levels gains z'u, and its error has the variance σ²(z'Σz + |f - U'z|²): U holds the modes of Q, so the
second part is the error in b that the level's effects do not make up for. A new level adds its own variance σ²|Λ'z|².
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from lmcli.core.types import Bools, Floats
from lmcli.data.dictionary import Dictionary
from lmcli.design.basis import BasisRows
from lmcli.design.frame import ModelFrame
from lmcli.design.recipe import Grouping
from lmcli.frozen import Frozen

if TYPE_CHECKING:
    from lmcli.estimators.mixed.random_effects import RandomEffects


class RandomPart(Frozen):
    grouping: Grouping
    levels: Dictionary
    # (basis, q): its columns of Z; and Λ.
    in_basis: Floats
    factor: Floats


class LevelContribution(Frozen):
    """Variances are over σ²."""

    shift: Floats
    error_variance: Floats
    new_variance: Floats
    is_new: Bools


class LevelPredictor(Frozen):
    parts: list[RandomPart]
    effects: RandomEffects

    def at_rows(self, frame: ModelFrame, rows: BasisRows, cov_factor: Floats, population: bool) -> LevelContribution:
        """With `population`, every level counts as new."""
        z = [rows.times(part.in_basis) for part in self.parts]
        codes = [
            np.full(len(frame), -1)
            if population
            else part.levels.codes_of([frame.factors[name] for name in part.grouping])
            for part in self.parts
        ]
        known = self.effects.rows(z, codes)
        modes = (known @ self.effects.modes).T
        error = self.effects.covariances(known) + ((rows.times(cov_factor) - modes[:-1]) ** 2).sum(axis=0)
        new = [((part.factor.T @ its) ** 2).sum(axis=0) * (own < 0) for part, its, own in zip(self.parts, z, codes)]
        return LevelContribution(modes[-1], error, np.sum(new, axis=0), np.min(codes, axis=0) < 0)
