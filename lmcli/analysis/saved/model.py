"""What prediction needs of a finished fit."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec import field
from msgspec.structs import replace

from lmcli.analysis.saved.absorbed import TermEffects, with_effects
from lmcli.analysis.saved.replay import Replay
from lmcli.core.types import Cell
from lmcli.data.cells.kinds import Kind
from lmcli.data.source import Spelling
from lmcli.design.basis import Basis
from lmcli.design.centring import Centring
from lmcli.design.design import Design
from lmcli.design.recipe import Recipe, schema_of
from lmcli.design.study import Study
from lmcli.estimators.absorbed import absorbed_effects
from lmcli.estimators.covariance import Classical, Covariance
from lmcli.estimators.mixed.level_predictor import LevelPredictor
from lmcli.estimators.mixed.spread import Spread
from lmcli.estimators.model import FittedModel, HasVariances
from lmcli.estimators.rows import RowModel, Rows
from lmcli.formula.learned import Learned
from lmcli.formula.syntax import Name, Node, columns_in
from lmcli.frozen import Frozen
from lmcli.inference.prediction import LinearPredictor


class GroupModel(Frozen):
    """One group's fit, over a basis of the terms' and offsets' variables."""

    predictor: LinearPredictor
    covariance: Covariance
    residual_variance: float
    # The largest x'(X'WX)⁻¹x in training. A new row beyond it is an extrapolation.
    max_leverage: float
    levels: LevelPredictor | None = None
    learned: Learned = field(default_factory=Learned)
    absorbed: list[TermEffects] = field(default_factory=list)
    spread: Spread | None = None


class SavedModel(Frozen):
    response: Node
    offsets: tuple[Node, ...]
    # What is read of each factor and --by column.
    kinds: Mapping[str, Kind]
    by: tuple[str, ...]
    weights_column: str | None
    # How the training data wrote its numbers and missing values.
    spelling: Spelling
    # A search in each group may choose other terms, so each has its own recipe.
    groups: Mapping[Cell, GroupModel]
    replay: Replay = field(default_factory=Replay)

    @property
    def recipes(self) -> list[Recipe]:
        return [model.predictor.basis.recipe for model in self.groups.values()]

    @property
    def grouping_columns(self) -> list[str]:
        """Of the random effects."""
        parts = (part for model in self.groups.values() if model.levels for part in model.levels.parts)
        return list(dict.fromkeys(name for part in parts for name in part.grouping))

    @property
    def absorbed_columns(self) -> list[str]:
        return list(
            dict.fromkeys(name for model in self.groups.values() for each in model.absorbed for name in each.term)
        )

    @property
    def variables(self) -> list[Node]:
        return list(dict.fromkeys(node for recipe in self.recipes for node in recipe.variables))

    @property
    def columns(self) -> list[str]:
        return [*columns_in(*self.variables, *self.replay.computed.values()), *self.kinds]


class _MaxLeverage(Frozen):
    value: float

    @staticmethod
    def of(rows: Rows) -> _MaxLeverage:
        return _MaxLeverage(float(rows.unweighted_leverage.max()))

    def merge(self, later: _MaxLeverage) -> _MaxLeverage:
        return _MaxLeverage(max(self.value, later.value))


def saved_model(study: Study, models: Mapping[Cell, FittedModel]) -> SavedModel:
    """It takes a pass to learn how far the training data reaches."""
    leverage = study.revisit(
        {
            group: RowModel.of(each.solution).then(_MaxLeverage.of)
            for group, each in models.items()
            if not each.solution.sums.basis.is_within
        }
    )
    groups = {
        group: _group_model(model, leverage[group].value if group in leverage else 0) for group, model in models.items()
    }
    factors = [*study.roles.by, *(name for model in groups.values() for name in model.predictor.basis.recipe.factors)]
    reading, formula, roles = study.frames.reading, study.formulas[0], study.roles
    factors += [name for term in formula.random for name in term.grouping]
    factors += [name for term in formula.absorbed for name in term]
    replay = Replay.of(study, [model.predictor.basis.recipe for model in groups.values()])
    factors = [name for name in (*factors, *replay.clock_factors) if name not in replay.computed]
    kinds = {name: Kind.NUMERALS if reading.factors[name] is Kind.NUMERALS else Kind.LABELS for name in factors}
    spelling = study.data.spelling
    return SavedModel(formula.response, formula.offsets, kinds, roles.by, roles.weights, spelling, groups, replay)


def _group_model(model: FittedModel, max_leverage: float) -> GroupModel:
    """Over a smaller basis, without the response or any candidate that was not chosen."""
    whole, recipe = LinearPredictor.of(model.solution), _recipe(model.solution.design)
    covariance = model.covariance
    terms: list[TermEffects] = []
    if absorbed := absorbed_effects(model.solution):
        # The effects' own errors are not known, so neither are a prediction's.
        whole, terms = with_effects(whole, absorbed)
        covariance = Classical(covariance.residual_variance, model.solution.df_residual)
    old = whole.basis
    numbers = [old.recipe.variables.index(variable) for variable in recipe.variables]
    cells = {grouping: old.cells[grouping] for grouping in recipe.groupings}
    basis = Basis(recipe, Centring(old.centring.centres[numbers]), cells)
    rows = [
        old.position[grouping, cell, tuple(sorted(numbers[at] for at in monomial))]
        for grouping, cell, monomial in basis.keys
    ]
    constraints = replace(whole.constraints, vectors=whole.constraints.vectors[rows])
    predictor = LinearPredictor(basis, whole.coefficients[rows], whole.cov_factor[rows], constraints)
    saved = GroupModel(predictor, covariance, covariance.residual_variance, max_leverage, absorbed=terms)
    saved = replace(saved, learned=model.solution.sums.learned)
    if not isinstance(model, HasVariances):
        return saved
    if levels := model.level_predictor():
        parts = [replace(part, in_basis=part.in_basis[rows]) for part in levels.parts]
        saved = replace(saved, levels=replace(levels, parts=parts))
    return replace(saved, spread=model.spread) if model.solution.design.formula.errors else saved


def _recipe(design: Design) -> Recipe:
    schema, formulas = design.schema, design.formula.with_variance_columns
    pairs = (pair for formula in formulas for term in formula.terms for pair in zip(term.parts, schema.parts[term]))
    factors = {node.text for node, part in pairs if isinstance(node, Name) and isinstance(part, str)}
    return schema_of(formulas, factors.__contains__, with_responses=False).recipe
