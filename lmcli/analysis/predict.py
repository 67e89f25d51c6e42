"""Predictions from a saved model."""

from __future__ import annotations

import numpy as np
from msgspec.structs import replace

from lmcli.analysis.annotation import RowStream
from lmcli.analysis.saved.absorbed import fitted_values
from lmcli.analysis.saved.model import GroupModel, SavedModel
from lmcli.core.factors import Levels
from lmcli.core.types import Floats, Ints
from lmcli.data.block_reader import BlockReader
from lmcli.data.blocks import Block
from lmcli.data.cells.looks import number_in
from lmcli.data.dataset import Dataset
from lmcli.design.basis import TILE, BasisRows
from lmcli.design.frame import FrameBuilder, ModelFrame
from lmcli.design.inputs.binding import expression_of
from lmcli.errors import Notice, UsageError, counted
from lmcli.formula.checks import check_arithmetic, check_row_by_row
from lmcli.formula.inputs import inputs_of
from lmcli.formula.scales import Scale
from lmcli.formula.syntax import SERIES, Node, calls_in
from lmcli.frozen import Frozen
from lmcli.inference.contrasts import estimate
from lmcli.warning_codes import WarningCode

STATUSES = ["ok", "extrapolation", "missing", "unseen_level", "not_estimable", "new_level"]
_OK, _EXTRAPOLATION, _MISSING, _UNSEEN, _NOT_ESTIMABLE, _NEW_LEVEL = range(6)
_EXPLANATIONS: dict[WarningCode, str] = {
    "extrapolation": "outside the training data; the numbers are given",
    "missing": "a value that the model needs is missing",
    "unseen_level": "a level or group that the model was not fitted to",
    "not_estimable": "the training data cannot identify the point, or a function is undefined there",
    "new_level": "a level with no effect of its own gets the population's value, and a wider prediction interval",
}
_BOUNDS = ("conf_low", "conf_high", "pred_low", "pred_high")
_ROUNDING = 1e-8


def predictions(saved: SavedModel, data: Dataset, level: float, weights: str | None, population: bool) -> RowStream:
    """`weights` is the new rows' weight: arithmetic of columns, or one number."""
    weights_column = weights if weights and (weights in data.header or not number_in(weights)) else None
    weight = float(number_in(weights) or 1) if weights and not weights_column else 1.0
    if not 0 < weight < np.inf:
        raise UsageError(f"--weights {weights} is not a positive number", "Give a column, or a number such as 1")
    weighting = _weighting(weights_column, data, saved) if weights_column else None
    if population and not saved.grouping_columns:
        raise UsageError("--population is for a model with random effects", "Leave it out")
    needed = {*saved.by, *saved.replay.clock_factors, *(name for recipe in saved.recipes for name in recipe.factors)}
    unread = set(saved.grouping_columns) - needed if population else set()
    factors = {name: kind for name, kind in saved.kinds.items() if name not in unread}
    reading, derivation = saved.replay.plan(data, [*saved.variables, *filter(None, [weighting])], factors)
    for file in data.files:
        BlockReader(file, reading)
    scale = Scale.of(saved.response)
    scale = scale if scale and scale.is_invertible else None
    work = _Prediction(saved, FrameBuilder(reading, derivation, (), weighting), level, weight, scale, population)
    originals = [f"{name}_original" for name in ("fitted", *_BOUNDS)] if scale else []
    width = max(recipe.width for recipe in saved.recipes)
    width += max(len(model.predictor.coefficients) if model.levels else 0 for model in saved.groups.values())
    return RowStream(
        data, reading, ["fitted", "std_error", *_BOUNDS, "status", *originals], work, 3 * width, bool(saved.by)
    )


def _weighting(text: str, data: Dataset, saved: SavedModel) -> Node:
    check_arithmetic(node := expression_of(text, data))
    check_row_by_row(node, "--weights")
    if calls_in(SERIES, node) and not saved.replay.clock:
        raise UsageError("--weights has a lag, and the model has no clock to find it by", "Give a column")
    return node


def prediction_notices(saved: SavedModel, stream: RowStream, weights: str | None) -> list[Notice]:
    notices = list(stream.notices.values())
    if saved.weights_column and not weights and not saved.absorbed_columns:
        message = (
            f"the model is weighted by {saved.weights_column}, and prediction intervals assume a weight of 1. "
            "Give --weights with a column or a number"
        )
        notices.append(Notice("unit_weight", message))
    if any(np.isnan(model.residual_variance) for model in saved.groups.values()):
        notices.append(
            Notice("no_residual_df", "the model has no residual degrees of freedom, so there are no intervals")
        )
    return notices + [
        Notice(status, f"{counted(stream.label_counts[status], 'row')} marked {status}: {explanation}")
        for status, explanation in _EXPLANATIONS.items()
        if stream.label_counts[status]
    ]


class _Prediction(Frozen):
    saved: SavedModel
    frames: FrameBuilder
    level: float
    weight: float
    scale: Scale | None
    population: bool

    def __call__(self, block: Block) -> list[Floats | Levels]:
        numbers = np.full((6, len(block.lines)), np.nan)
        statuses = np.full(len(block.lines), _MISSING)
        whole = ModelFrame.of(block := self.frames.derivation(block))
        placed = np.ones(len(whole), dtype=bool)
        for name in self.saved.by:
            placed &= block.factors[name].codes >= 0
        for group, frame in (whole if placed.all() else whole[np.flatnonzero(placed)]).groups(self.saved.by):
            if (model := self.saved.groups.get(group)) is None:
                statuses[frame.rows] = _UNSEEN
            elif len(frame := self._complete(model, frame)):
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

    def _complete(self, model: GroupModel, frame: ModelFrame) -> ModelFrame:
        """Only the columns of this group's model must have values."""
        recipe = model.predictor.basis.recipe
        rows = [list(self.frames.derivation.inputs).index(name) for name in inputs_of(*recipe.variables)]
        gaps = np.isnan(frame.values[rows]).any(axis=0) if frame.block.has_gaps else np.zeros(len(frame), dtype=bool)
        for name in (
            *recipe.factors,
            *self.saved.absorbed_columns,
            *(() if self.population else self.saved.grouping_columns),
        ):
            gaps |= frame.factors[name].codes < 0
        frame = frame[np.flatnonzero(~gaps)] if gaps.any() else frame
        return replace(self.frames, variables=recipe.variables, learned=model.learned).evaluated(frame)

    def _predict(self, model: GroupModel, frame: ModelFrame) -> tuple[Floats, Ints]:
        basis = model.predictor.basis
        with np.errstate(all="ignore"):
            rows = replace(basis.rows(frame), tiled=True)
            offset = frame.values[[basis.recipe.variables.index(each) for each in self.saved.offsets]].sum(axis=0)
            numbers, statuses = (_with_absorbed if model.absorbed else self._with_intervals)(model, frame, rows, offset)
        if not rows.known.all():
            for name, levels in basis.levels.items():
                seen = np.array(list(map(set(levels).__contains__, frame.factors[name].labels)))
                statuses[~seen[frame.factors[name].codes]] = _UNSEEN
        return numbers, statuses

    def _with_intervals(
        self, model: GroupModel, frame: ModelFrame, rows: BasisRows, offset: Floats
    ) -> tuple[Floats, Ints]:
        contrasts = model.predictor.at_rows(rows)
        mean = estimate(contrasts, model.covariance)
        mean = replace(mean, estimate=mean.estimate + offset)
        own_variance = model.residual_variance / (self.weight if frame.weights is None else frame.weights)
        level_variance: Floats | float = 0.0
        if model.levels:
            random = model.levels.at_rows(frame, rows, model.predictor.cov_factor, self.population)
            error = np.sqrt(model.residual_variance * random.error_variance)
            mean = replace(mean, estimate=mean.estimate + random.shift, std_error=error)
            level_variance = model.residual_variance * random.new_variance
        if model.spread:
            own_variance *= model.spread.variances(frame, model.predictor.basis.recipe, mean.estimate)
        new_row = replace(mean, std_error=np.sqrt(mean.std_error**2 + level_variance + own_variance))
        numbers = [mean.estimate, mean.std_error, *mean.interval(self.level), *new_row.interval(self.level)]
        estimable = np.isfinite(mean.estimate + contrasts.squared_lengths)

        statuses = np.where(contrasts.squared_lengths > model.max_leverage * (1 + _ROUNDING), _EXTRAPOLATION, _OK)
        if model.levels and not self.population:
            statuses[random.is_new] = _NEW_LEVEL
        if frame.weights is not None:
            statuses[np.isnan(frame.weights)] = _MISSING
        statuses[~estimable] = _NOT_ESTIMABLE
        return np.where(estimable, numbers, np.nan), statuses


def _with_absorbed(model: GroupModel, frame: ModelFrame, rows: BasisRows, offset: Floats) -> tuple[Floats, Ints]:
    """Fitted values, with no errors or intervals."""
    fitted, known = fitted_values(model.predictor, model.absorbed, frame, rows)
    numbers = np.full((6, len(frame)), np.nan)
    numbers[0] = np.where(np.isfinite(fitted + offset), fitted + offset, np.nan)
    return numbers, np.where(known, np.where(np.isnan(numbers[0]), _NOT_ESTIMABLE, _OK), _UNSEEN)
