"""What some commands need from the first pass beside the cross-products."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lmcli.core.factors import Levels
from lmcli.core.scramble import scrambled
from lmcli.core.types import Floats
from lmcli.design.frame import FrameBuilder, ModelFrame
from lmcli.formula.means_spec import MeansSpec
from lmcli.formula.scales import Scale
from lmcli.formula.syntax import Name, Node
from lmcli.formula.terms import Formula
from lmcli.frozen import Frozen

_FEW = 8


class Folds(Frozen):
    count: int
    seed: int

    def of(self, frame: ModelFrame) -> Levels:
        """Each stretch of `count` lines gives one row to each fold, from a random start."""
        stretch, place = np.divmod(frame.block.lines[frame.rows] - frame.block.file.first_line, self.count)
        return Levels((place + scrambled(stretch, self.seed)) % self.count, list(map(str, range(self.count))))


class Extras(Frozen):
    folds: Folds | None = None
    # For anova: each numeric column's total, the rows in each cell of these means, and which variables have few values.
    means: MeansSpec | None = None
    # What puts the likelihoods of transformed responses on one scale.
    jacobians: bool = False
    # The command will make a later pass, so the parsed blocks are worth keeping.
    revisits: bool = False

    @property
    def for_anova(self) -> bool:
        return self.means is not None

    def totals(self, formulas: Sequence[Formula], frames: FrameBuilder) -> tuple[Node, ...]:
        """The expressions to add up over the rows used, unweighted."""
        scales = [Scale.of(formula.response) for formula in formulas if self.jacobians]
        columns = frames.derivation.inputs if self.for_anova else ()
        return *dict.fromkeys(scale.logged for scale in scales if scale), *map(Name, columns)


class FewValues(Frozen):
    """A variable's distinct values, or None once there are many."""

    values: frozenset[float] | None

    @staticmethod
    def of(values: Floats) -> FewValues:
        if len(set(values[:100].tolist())) > _FEW or len(distinct := np.unique(values)) > _FEW:
            return FewValues(None)
        return FewValues(frozenset(distinct.tolist()))

    def merge(self, later: FewValues) -> FewValues:
        if self.values is None or later.values is None:
            return FewValues(None)
        return FewValues.of(np.array(list(self.values | later.values)))
