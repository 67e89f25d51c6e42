"""Each new row's own error variance."""

from __future__ import annotations

import numpy as np
from msgspec import field

from lmcli.core.types import Floats
from lmcli.design.frame import ModelFrame
from lmcli.design.recipe import Recipe
from lmcli.formula.syntax import Node
from lmcli.frozen import Frozen


class Spread(Frozen):
    """A row's SD, over the root of the model's residual variance, is the product of these."""

    scale: float = 1.0
    # For some factors, each level's, which is 1 for the first.
    by_level: dict[str, dict[str, float]] = field(default_factory=dict)
    # Of a variable, or else of the fitted value.
    power: float | None = None
    variable: Node | None = None
    # What that is divided by first, so that a large power of it stays in range.
    centre: float = 1.0

    @property
    def at_one(self) -> float:
        """In the first levels, and where the base of the power is 1."""
        with np.errstate(over="ignore"):
            return float(self.scale * np.power(self.centre, -(self.power or 0)))

    def variances(self, frame: ModelFrame, recipe: Recipe, fitted: Floats) -> Floats | float:
        """NaN in a level that it lacks."""
        sds: Floats | float = self.scale
        for name, ratios in self.by_level.items():
            levels = frame.factors[name]
            sds = sds * np.array([ratios.get(label, np.nan) for label in levels.labels])[levels.codes]
        if self.power is not None:
            base = frame.values[recipe.variables.index(self.variable)] if self.variable else fitted
            sds = sds * np.abs(base / self.centre) ** self.power
        return sds**2
