"""Predictions from a saved model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from lmcli.analysis.annotation import RowStream
from lmcli.core.factors import Levels
from lmcli.core.tails import t_multiplier
from lmcli.core.types import Cell, Floats, Ints
from lmcli.data.blocks import Block, Reading
from lmcli.data.cells import number_in
from lmcli.data.dataset import Dataset
from lmcli.data.kinds import Kind
from lmcli.design.basis import TILE, Basis
from lmcli.design.frame import FrameBuilder, ModelFrame
from lmcli.design.recipe import Recipe
from lmcli.errors import Notice, UsageError, counted
from lmcli.estimation.estimable import Constraints
from lmcli.estimation.inference import Covariance
from lmcli.estimation.rows import Lens
from lmcli.formula.scales import Scale
from lmcli.formula.syntax import Node, columns_in

STATUSES = ["ok", "extrapolation", "missing", "unseen_level", "not_estimable"]
_OK, _EXTRAPOLATION, _MISSING, _UNSEEN, _NOT_ESTIMABLE = range(5)
_EXPLANATIONS = {
    "extrapolation": "outside the training data; the numbers are given",
    "missing": "a value that the model needs is missing",
    "unseen_level": "a level or group that the model was not fitted to",
    "not_estimable": "the training data cannot identify the point, or a function is undefined there",
}
_BOUNDS = ("conf_low", "conf_high", "pred_low", "pred_high")
_ROUNDING = 1e-8


@dataclass(frozen=True)
class GroupModel:
    """One group's fit, over a basis of the terms' and offsets' variables."""

    basis: Basis
    # The fitted value, less the offsets, is these times the basis.
    weights: Floats
    root: Floats
    variance: float
    covariance: Covariance
    constraints: Constraints
    # The largest x'(X'WX)⁻¹x in training.
    reach: float
    _carried: dict[int, Floats] = field(default_factory=dict)

    @cached_property
    def lens(self) -> Lens:
        return Lens(self.basis, self.root)

    def on_features(self, matrix: Floats) -> Floats:
        """One of the covariance's matrices, carried from Q to the features once and for all blocks."""
        if id(matrix) not in self._carried:
            self._carried[id(matrix)] = self.lens.on_features(self.lens.on_features(matrix).T)
        return self._carried[id(matrix)]


@dataclass(frozen=True)
class Predictor:
    response: Node
    offsets: tuple[Node, ...]
    # What is read of each factor and --by column.
    kinds: Mapping[str, Kind]
    by: tuple[str, ...]
    weights_column: str | None
    missing: tuple[str, ...]
    # A search in each group may choose other terms, so each has its own recipe.
    groups: Mapping[Cell, GroupModel]

    @property
    def recipes(self) -> list[Recipe]:
        return [model.basis.recipe for model in self.groups.values()]

    @property
    def columns(self) -> list[str]:
        return [*columns_in(*(node for recipe in self.recipes for node in recipe.variables)), *self.kinds]


def predictions(predictor: Predictor, data: Dataset, level: float, weights: str | None) -> RowStream:
    """`weights` is the new rows' weight: a column, or one number."""
    weights_column = weights if weights and (weights in data.header or not number_in(weights)) else None
    weight = float(number_in(weights) or 1) if weights and not weights_column else 1.0
    if not 0 < weight < np.inf:
        raise UsageError(f"--weights {weights} is not a positive number", "Give a column, or a number such as 1")
    numbers = columns_in(*(node for recipe in predictor.recipes for node in recipe.variables))
    kinds = dict.fromkeys([*numbers, *filter(None, [weights_column])], Kind.NUMBERS)
    reading = Reading(data.source.spelling, kinds, predictor.kinds, checks_guesses=False)
    for file in data.files:
        reading.positions(file)
    scale = Scale.of(predictor.response)
    scale = scale if scale and scale.is_invertible else None
    work = _Prediction(predictor, reading, level, weight, weights_column, scale)
    originals = [f"{name}_original" for name in ("fitted", *_BOUNDS)] if scale else []
    width = max(recipe.width for recipe in predictor.recipes)
    return RowStream(
        data, reading, ["fitted", "std_error", *_BOUNDS, "status", *originals], work, 3 * width, bool(predictor.by)
    )


def prediction_notices(predictor: Predictor, stream: RowStream, weights: str | None) -> list[Notice]:
    notices = list(stream.notices.values())
    if predictor.weights_column and not weights:
        message = (
            f"the model is weighted by {predictor.weights_column}, and prediction intervals assume a weight of 1. "
            "Give --weights with a column or a number"
        )
        notices.append(Notice("unit_weight", message))
    if any(np.isnan(model.variance) for model in predictor.groups.values()):
        notices.append(
            Notice("no_residual_df", "the model has no residual degrees of freedom, so there are no intervals")
        )
    return notices + [
        Notice(status, f"{counted(stream.label_counts[status], 'row')} marked {status}: {explanation}")
        for status, explanation in _EXPLANATIONS.items()
        if stream.label_counts[status]
    ]


@dataclass(frozen=True)
class _Prediction:
    predictor: Predictor
    reading: Reading
    level: float
    weight: float
    weights_column: str | None
    scale: Scale | None

    def __call__(self, block: Block) -> list[Any]:
        numbers = np.full((6, len(block.lines)), np.nan)
        statuses = np.full(len(block.lines), _MISSING)
        whole = ModelFrame.of(block)
        placed = np.ones(len(whole), dtype=bool)
        for name in self.predictor.by:
            placed &= block.factors[name].codes >= 0
        for group, frame in (whole if placed.all() else whole[np.flatnonzero(placed)]).groups(self.predictor.by):
            if (model := self.predictor.groups.get(group)) is None:
                statuses[frame.rows] = _UNSEEN
            elif len(frame := self._complete(model.basis.recipe, frame)):
                # Whole tiles of one shape give a row the same bits wherever it stands.
                padded = frame[np.arange(len(frame) + -len(frame) % TILE).clip(max=len(frame) - 1)]
                its_numbers, its_statuses = self._predict(model, padded)
                numbers[:, frame.rows], statuses[frame.rows] = (
                    its_numbers[:, : len(frame)],
                    its_statuses[: len(frame)],
                )
        # A falling transform, such as log(100 - y), turns each interval round.
        order = [0, 2, 3, 4, 5] if self.scale and self.scale.is_increasing else [0, 3, 2, 5, 4]
        originals = list(self.scale.back(numbers[order])) if self.scale else []
        return [*numbers, Levels(statuses, STATUSES), *originals]

    def _complete(self, recipe: Recipe, frame: ModelFrame) -> ModelFrame:
        """Only the columns of this group's model must have values."""
        rows = [list(self.reading.numbers).index(name) for name in columns_in(*recipe.variables)]
        gaps = np.isnan(frame.values[rows]).any(axis=0) if frame.block.has_gaps else np.zeros(len(frame), dtype=bool)
        for name in recipe.factors:
            gaps |= frame.factors[name].codes < 0
        frame = frame[np.flatnonzero(~gaps)] if gaps.any() else frame
        return FrameBuilder(self.reading, recipe.variables, self.weights_column).evaluated(frame)

    def _predict(self, model: GroupModel, frame: ModelFrame) -> tuple[Floats, Ints]:
        with np.errstate(all="ignore"):
            rows = replace(model.basis.embed(frame), tiled=True)
            features = model.lens.features(rows)
            lengths = model.lens.squared_lengths(rows, features)
            offsets = [model.basis.recipe.variables.index(offset) for offset in self.predictor.offsets]
            fitted = rows.times(model.weights) + frame.values[offsets].sum(axis=0)
            errors = model.covariance.errors(
                model.variance,
                lengths,
                lambda matrix: model.lens.quadratic_form(rows, features, model.on_features(matrix)),
            )
            multiplier = t_multiplier(self.level, model.covariance.df)
            wide = np.sqrt(errors**2 + model.variance / (self.weight if frame.weights is None else frame.weights))
            bounds = [fitted + sign * multiplier * spread for spread in (errors, wide) for sign in (-1, 1)]
            estimable = (
                rows.known
                & np.isfinite(fitted + lengths)
                & model.constraints.hold(rows.times(model.constraints.vectors))
            )

        statuses = np.where(lengths > model.reach * (1 + _ROUNDING), _EXTRAPOLATION, _OK)
        if frame.weights is not None:
            statuses[np.isnan(frame.weights)] = _MISSING
        statuses[~estimable] = _NOT_ESTIMABLE
        if not rows.known.all():
            for name, levels in model.basis.levels.items():
                seen = np.array(list(map(set(levels).__contains__, frame.factors[name].labels)))
                statuses[~seen[frame.factors[name].codes]] = _UNSEEN
        return np.where(estimable, [fitted, errors, *bounds], np.nan), statuses
