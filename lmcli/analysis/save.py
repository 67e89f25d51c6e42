"""From finished fits to what prediction needs of them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from lmcli.analysis.predict import GroupModel, Predictor
from lmcli.core.types import Cell
from lmcli.data.kinds import Kind
from lmcli.design.basis import Basis
from lmcli.design.centring import Centring
from lmcli.design.recipe import Recipe, schema_of
from lmcli.estimation.estimable import Constraints
from lmcli.estimation.fit import Fit
from lmcli.estimation.inference import Inference
from lmcli.estimation.rows import RowModel, Rows
from lmcli.estimation.study import Study
from lmcli.formula.syntax import Name


@dataclass(frozen=True)
class _Reach:
    largest: float

    @staticmethod
    def of(rows: Rows) -> _Reach:
        return _Reach(float(rows.squared_lengths.max()))

    def merge(self, later: _Reach) -> _Reach:
        return _Reach(max(self.largest, later.largest))


def predictor_of(study: Study, inferences: Mapping[Cell, Inference]) -> Predictor:
    """It takes a pass to learn how far the training data reaches."""
    reaches = study.revisit(
        {group: {"reach": (RowModel.of(each.fit), _Reach.of)} for group, each in inferences.items()}
    )
    groups = {group: _group_model(each, reaches[group]["reach"].largest) for group, each in inferences.items()}
    factors = [*study.roles.by, *(name for model in groups.values() for name in model.basis.recipe.factors)]
    reading, formula = study.frames.reading, study.formulas[0]
    kinds = {name: Kind.NUMERALS if reading.factors[name] is Kind.NUMERALS else Kind.LABELS for name in factors}
    return Predictor(
        formula.response, formula.offsets, kinds, study.roles.by, study.roles.weights, reading.spelling.missing, groups
    )


def _group_model(inference: Inference, reach: float) -> GroupModel:
    fit, old = inference.fit, inference.fit.sample.basis
    recipe = _recipe(fit)
    numbers = [old.recipe.variables.index(variable) for variable in recipe.variables]
    basis = Basis(
        recipe,
        Centring(old.centring.centres[numbers]),
        {grouping: old.cells[grouping] for grouping in recipe.groupings},
    )
    rows = [
        old.position[grouping, cell, tuple(sorted(numbers[at] for at in monomial))]
        for grouping, cell, monomial in basis.keys
    ]
    constraints = Constraints.of(fit)
    return GroupModel(
        basis,
        fit.fitted_weights[rows],
        (fit.design.matrix @ fit.whitener)[rows],
        fit.variance,
        inference.covariance,
        replace(constraints, vectors=constraints.vectors[rows]),
        reach,
    )


def _recipe(fit: Fit) -> Recipe:
    """Without the response, or any candidate that was not chosen."""
    schema, formula = fit.design.schema, fit.design.formula
    pairs = (pair for term in formula.terms for pair in zip(term.parts, schema.parts[term]))
    factors = {node.text for node, part in pairs if isinstance(node, Name) and isinstance(part, str)}
    return schema_of([formula], factors.__contains__, with_responses=False).recipe
