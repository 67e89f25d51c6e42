"""Marginal means of some factors' cells, and their pairs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from lmcli import limits
from lmcli.core.types import Cell
from lmcli.data.cells.levels import numeral
from lmcli.data.cells.looks import clean
from lmcli.design.recipe import Grouping
from lmcli.errors import DataError, listed, quoted
from lmcli.estimators.model import FittedModel
from lmcli.frozen import Frozen
from lmcli.inference.contrasts import Estimates, estimate
from lmcli.inference.pairs import Family, MeanPoints
from lmcli.inference.prediction import LinearPredictor
from lmcli.inference.reference_grid import ReferenceGrid


class MeansRequest(Frozen):
    """Each cell of the factors `within` is a family of its own, in which those of `compared` are set side by side."""

    compared: Grouping
    within: Grouping
    # Where other factors are held, and every numeric column.
    levels: Mapping[str, str]
    values: Mapping[str, float]
    adjustment: str
    against: str | None

    @property
    def factors(self) -> Grouping:
        return *self.compared, *self.within, *self.levels

    @property
    def has_control(self) -> bool:
        return self.against is not None or self.adjustment == "dunnett"

    def label(self, cell: Cell) -> str:
        return ":".join(cell[: len(self.compared)])

    def family(self, cell: Cell) -> str | None:
        return ":".join(cell[len(self.compared) :][: len(self.within)]) or None


class Means(Frozen):
    request: MeansRequest
    # Of the request's factors.
    cells: list[Cell]
    estimates: Estimates
    # None if there are too many pairs.
    families: list[Family] | None


def marginal_means(model: FittedModel, request: MeansRequest) -> Means:
    design, predictor = model.solution.design, LinearPredictor.of(model.solution)
    grid, free = ReferenceGrid(design, request.factors), len(request.compared) + len(request.within)
    held = tuple(request.levels.values())
    chosen = np.array([at for at, cell in enumerate(grid.cells) if cell[free:] == held], dtype=int)
    cells = [grid.cells[at] for at in chosen]
    points, offsets = grid.points(chosen, request.values, model.solution.sums.learned)
    means = estimate(predictor.at_points(points, grid.has_data()[chosen]), model.covariance)
    means = replace(means, estimate=means.estimate + offsets)
    if len(cells) > limits.PAIRED_LEVELS:
        return Means(request, cells, means, None)

    at_means = MeanPoints(predictor, model.covariance, points, grid.has_data(request.compared)[chosen])
    families = [
        at_means.family(np.array(members), request.adjustment, request.has_control)
        for members in _families(request, cells, design.references)
    ]
    return Means(request, cells, means, families)


def level_named(text: str, levels: list[str], option: str, factor: str) -> str:
    for level in (clean(text), ":".join(numeral(clean(part)) for part in text.split(":"))):
        if level in levels:
            return level
    raise DataError(
        f"{option}: {quoted(factor)} has no level {quoted(text)} in the rows used",
        f"Its levels are {listed(map(quoted, dict.fromkeys(levels)), 12)}",
    )


def _families(request: MeansRequest, cells: list[Cell], references: Mapping[str, str]) -> list[list[int]]:
    """The positions of each one's means, with the control or the reference first. One that lacks its control is out."""
    labels = list(map(request.label, cells))
    if request.against is None:
        first = ":".join(references[name] for name in request.compared)
    else:
        first = level_named(request.against, labels, "--against", ":".join(request.compared))
    members: dict[Cell, list[int]] = defaultdict(list)
    for at, cell in enumerate(cells):
        members[cell[len(request.compared) :]].append(at)
    families = [sorted(family, key=lambda at: labels[at] != first) for family in members.values()]
    return [family for family in families if request.against is None or labels[family[0]] == first]
