"""Between a saved model and the classes of its file. What does not fit together is a ValueError."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from lmcli.analysis.saved import schema
from lmcli.analysis.saved.absorbed import TermEffects
from lmcli.analysis.saved.model import GroupModel, SavedModel
from lmcli.analysis.saved.replay_file import expression, learned_of, replay_of, to_clock, to_constants
from lmcli.analysis.saved.schema import File, Model, finite, matrix_of, packed, require
from lmcli.core.types import Cell, Floats
from lmcli.data.cells.kinds import Kind
from lmcli.data.source import Spelling
from lmcli.design.basis import Basis
from lmcli.design.centring import Centring
from lmcli.design.recipe import Recipe
from lmcli.estimators.covariance import Classical, Covariance, Sandwich
from lmcli.estimators.mixed.satterthwaite import Satterthwaite
from lmcli.estimators.mixed.spread import Spread
from lmcli.formula.syntax import SERIES, calls_in
from lmcli.inference.estimability import Constraints
from lmcli.inference.prediction import LinearPredictor


class Description(NamedTuple):
    """Some tables of `fit`, as its JSON has them. Prediction does not read them."""

    summary: dict[str, Any]
    coefficients: list[dict[str, Any]]
    variance_components: list[dict[str, Any]]
    error_parameters: list[dict[str, Any]]
    absorbed: list[dict[str, Any]]
    first_stage: list[dict[str, Any]]


def to_file(saved: SavedModel, descriptions: Mapping[Cell, Description]) -> File:
    return File(
        response=str(saved.response),
        offsets=tuple(map(str, saved.offsets)),
        weights=saved.weights_column,
        factors={name: "numerals" if kind is Kind.NUMERALS else "labels" for name, kind in saved.kinds.items()},
        missing=saved.spelling.missing,
        by=saved.by,
        models=[_to_model(group, model, descriptions[group]) for group, model in saved.groups.items()],
        decimal=saved.spelling.decimal,
        thousands=saved.spelling.thousands,
        computed=tuple(saved.replay.computed),
        compared=saved.replay.compared,
        dates=dict(saved.replay.dates),
        clock=to_clock(saved.replay.clock) if saved.replay.clock else None,
    )


def from_file(file: File) -> SavedModel:
    kinds = {name: Kind(kind) for name, kind in file.factors.items()}
    offsets = tuple(map(expression, file.offsets))
    spelling = Spelling(file.decimal, file.thousands, file.missing, file.durations_in_ticks)
    groups = {model.group: _from_model(model) for model in file.models}
    saved = SavedModel(expression(file.response), offsets, kinds, file.by, file.weights, spelling, groups)
    saved = replace(saved, replay=replay_of(file))
    require(all(len(group) == len(file.by) for group in groups), "a group has the wrong number of levels")
    for recipe in saved.recipes:
        is_declared = set(recipe.factors) <= {*kinds, *file.computed} and set(offsets) <= set(recipe.variables)
        require(is_declared, "a column is not declared")
    require(
        {*file.by, *saved.grouping_columns, *saved.absorbed_columns, *saved.replay.clock_factors} <= set(kinds),
        "a grouping is not declared",
    )
    require(
        bool(file.clock) or not calls_in(SERIES, *saved.variables, *saved.replay.computed.values()), "it has no clock"
    )
    return saved


def _to_model(group: Cell, model: GroupModel, description: Description) -> Model:
    predictor, basis, covariance = model.predictor, model.predictor.basis, model.covariance
    assert isinstance(covariance, Classical | Sandwich | Satterthwaite)
    sandwich = covariance if isinstance(covariance, Sandwich) else None
    directions = sandwich.unit_leverage_directions if sandwich else None
    random = None
    if model.levels:
        from lmcli.analysis.saved.random_effects import to_random

        random = to_random(model.levels)
    return Model(
        group=group,
        **description._asdict(),
        variables=tuple(map(str, basis.recipe.variables)),
        centres=basis.centring.centres[:, 0].tolist(),
        monomials=basis.recipe.monomials,
        groupings=[schema.Grouping(names, each, basis.cells[names]) for names, each in basis.recipe.groupings.items()],
        fitted=predictor.coefficients.tolist(),
        variance=None if math.isnan(model.residual_variance) else model.residual_variance,
        df=covariance.error_df,
        tolerances=predictor.constraints.tolerances.tolist(),
        cov_factor=packed(predictor.cov_factor.T),
        max_leverage=model.max_leverage,
        meat=packed(sandwich.meat) if sandwich else None,
        unit_leverage_directions=[] if directions is None else packed(directions.T),
        constraints=packed(predictor.constraints.vectors.T),
        df_slopes=list(map(packed, covariance.gradients)) if isinstance(covariance, Satterthwaite) else [],
        random=random,
        spread=_to_spread(model.spread) if model.spread else None,
        learned=to_constants(model.learned, basis.recipe.variables),
        absorbed_effects=[term.to_file() for term in model.absorbed],
    )


def _from_model(model: Model) -> GroupModel:
    basis, variance = _basis(model), math.nan if model.variance is None else model.variance
    vectors = matrix_of(model.constraints, len(basis)).T
    constraints = Constraints(vectors, _vector(model.tolerances, vectors.shape[1]))
    predictor = LinearPredictor(
        basis, _vector(model.fitted, len(basis)), matrix_of(model.cov_factor, len(basis)).T, constraints
    )
    levels = None
    if model.random:
        from lmcli.analysis.saved.random_effects import from_random

        levels = from_random(model.random, len(basis), len(model.cov_factor))
    absorbed = [TermEffects.from_file(term, vectors.shape[1]) for term in model.absorbed_effects]
    learned = learned_of(model.learned, basis.recipe.variables)
    spread = _from_spread(model.spread, basis.recipe) if model.spread else None
    covariance = _covariance(model, variance)
    return GroupModel(predictor, covariance, variance, model.max_leverage, levels, learned, absorbed, spread)


def _to_spread(spread: Spread) -> schema.Spread:
    variable = str(spread.variable) if spread.variable else None
    return schema.Spread(spread.scale, spread.by_level, spread.power, variable, spread.centre)


def _from_spread(spread: schema.Spread, recipe: Recipe) -> Spread:
    variable = expression(spread.variable) if spread.variable else None
    require(
        variable in (None, *recipe.variables) and set(spread.by_level) <= set(recipe.factors),
        "a column is not declared",
    )
    return Spread(spread.scale, spread.by_level, spread.power, variable, spread.centre)


def _covariance(model: Model, variance: float) -> Covariance:
    rank = len(model.cov_factor)
    if model.df_slopes:
        require(model.df > 0 and {len(each) for each in model.df_slopes} == {rank}, "its covariance is not square")
        return Satterthwaite(variance, model.df, np.array([matrix_of(each, rank) for each in model.df_slopes]))
    if model.meat is None:
        return Classical(variance, model.df)
    require(len(model.meat) == rank, "its covariance is not square")
    directions = matrix_of(model.unit_leverage_directions, rank).T
    return Sandwich(variance, model.df, "saved", matrix_of(model.meat, rank), directions if directions.size else None)


def _basis(model: Model) -> Basis:
    variables, monomials = tuple(map(expression, model.variables)), model.monomials
    plain = ((), *((number,) for number in range(len(variables))))
    position = {monomial: at for at, monomial in enumerate(monomials)}
    products_follow_their_parts = all(
        max(position.get(monomial[:-1], at), position.get(monomial[-1:], at)) < at
        for at, monomial in enumerate(monomials[len(plain) :], start=len(plain))
    )
    is_in_order = monomials[: len(plain)] == plain and len(position) == len(monomials) and products_follow_their_parts
    require(is_in_order, "its monomials are out of order")
    for each in model.groupings:
        require(set(each.monomials) <= position.keys(), "a grouping has an unknown monomial")
        schema.distinct_cells(each.cells, each.factors)
    recipe = Recipe(variables, monomials, {each.factors: each.monomials for each in model.groupings})
    centring = Centring(_vector(model.centres, len(variables))[:, None])
    return Basis(recipe, centring, {each.factors: each.cells for each in model.groupings})


def _vector(values: Sequence[float], length: int) -> Floats:
    return finite(np.array(values, dtype=float).reshape(length))
