"""Which of a model's covariates and factors share a panel, and where each is drawn."""

from __future__ import annotations

from collections import Counter
from functools import cached_property

import numpy as np

from lmcli.analysis.plots.sample import Sample
from lmcli.core.types import Floats
from lmcli.design.design import Design
from lmcli.design.time.steps import date_text
from lmcli.formula.inputs import inputs_of
from lmcli.formula.scales import Scale
from lmcli.formula.syntax import COMPARISONS, Node, label, operator_of
from lmcli.frozen import Frozen

_FEW = 4
_QUANTILES = (0.1, 0.5, 0.9)


class Axis(Frozen, eq=False):
    """A factor, or a covariate. Where it is not drawn as a curve, it takes its levels."""

    name: str
    levels: list[str]
    # Each sampled row's value; and its level, or its nearest, by position. For a factor these are the same.
    data: Floats
    rows: Floats
    # A covariate's value at each level.
    values: Floats | None = None
    scale: str = "linear"

    @staticmethod
    def of_covariate(name: str, data: Floats, scale: str) -> Axis:
        values = np.unique(data)
        if len(values) > _FEW:
            step = 10 ** np.floor(np.log10(np.ptp(np.quantile(data, _QUANTILES)) or np.ptp(values)) - 1)
            rounded = (np.quantile(data, _QUANTILES) / step).round() * step
            values = np.unique(rounded.clip(values[0], values[-1]))
        rows = np.abs(data[:, None] - values).argmin(axis=1).astype(float)
        return Axis(
            name,
            [date_text(each) if scale == "date" else f"{each:z.12g}" for each in values],
            data,
            rows,
            values,
            scale,
        )

    @property
    def is_factor(self) -> bool:
        return self.values is None

    @cached_property
    def is_continuous(self) -> bool:
        return not self.is_factor and len(np.unique(self.data)) > 2

    def places(self, positions: Floats) -> Floats:
        """Of some levels: a covariate's values, or a factor's positions."""
        return positions if self.values is None else self.values[positions.astype(int)]


def axes_by_panel(design: Design, sample: Sample) -> list[list[Axis]]:
    """x and x² share a panel, and a and b that of a:b. The axis with most values comes first."""
    variables = design.basis.recipe.variables[: design.schema.covariates]
    covariates = _covariates(variables)
    sets = []
    for term in design.formula.terms:
        parts = [part for part in design.schema.parts[term] if not isinstance(part, str)]
        own = (variables[at] for part in parts for _, monomial in part for at in monomial)
        sets.append(
            dict.fromkeys([*(name for node in own for name in covariates[node]), *design.schema.factors_of(term)])
        )
    widest = {frozenset(each): each for each in sets if not any(each.keys() < other.keys() for other in sets)}

    def axis(name: str) -> Axis:
        if name in design.levels:
            positions = sample.positions(name, design.levels[name])
            return Axis(name, design.levels[name], positions, positions)
        scales = [Scale.of(node) for node in variables if name in covariates[node]]
        is_logged = all(scale and scale.log_of_base and label(scale.original) == name for scale in scales)
        scale = "date" if name in sample.dates else "log" if is_logged else "linear"
        return Axis.of_covariate(name, sample.numbers[name], scale)

    def spread(each: Axis) -> float:
        return np.inf if each.is_continuous else len(each.levels)

    return [sorted(map(axis, names), key=spread, reverse=True) for names in widest.values()]


def _covariates(variables: tuple[Node, ...]) -> dict[Node, list[str]]:
    """Each variable's columns. One such as I(a / b) or I(a > 1) is its own covariate, unless they serve elsewhere."""
    columns = {node: list(inputs_of(node)) for node in variables}
    uses = Counter(name for names in columns.values() for name in names)
    wholes = {node for node, names in columns.items() if len(names) > 1 or operator_of(node) in COMPARISONS}
    return {
        node: [label(node)] if node in wholes and all(uses[name] == 1 for name in names) else names
        for node, names in columns.items()
    }
