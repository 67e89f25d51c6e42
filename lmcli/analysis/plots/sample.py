"""The rows that a figure shows: all of a small file, and of a large one the same sample on every run."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

import numpy as np

from lmcli.core.types import Bools, Cell, Floats
from lmcli.design.frame import FrameBuilder
from lmcli.design.study import Study
from lmcli.estimators.model import FittedModel
from lmcli.estimators.rows import RowModel, Rows
from lmcli.formula.syntax import label
from lmcli.frozen import Frozen

_ROWS = 2_000


class Sample(Frozen):
    residuals: Floats
    # By name: the model's numeric columns and its variables, and its factors' levels.
    numbers: dict[str, Floats]
    labels: dict[str, np.ndarray]
    # The columns that count days.
    dates: tuple[str, ...]

    @staticmethod
    def of(frames: FrameBuilder, seeds: Mapping[str, int], share: float, rows: Rows) -> Sample:
        chosen = rows.frame.sampled(share, seeds)
        frame, columns, variables = rows.frame[chosen], frames.derivation.inputs, frames.variables
        numbers = dict(zip(map(label, variables), frame.values)) | dict(
            zip(columns, frame.block.numbers[:, frame.rows])
        )
        factors = {name: frame.factors[name] for name in rows.projector.basis.recipe.factors}
        labels = {name: np.array(levels.labels, dtype=object)[levels.codes] for name, levels in factors.items()}
        return Sample(rows.residuals[chosen], numbers, labels, tuple(frames.reading.dates))

    def __len__(self) -> int:
        return len(self.residuals)

    def merge(self, later: Sample) -> Sample:
        return Sample(
            np.r_[self.residuals, later.residuals],
            {name: np.r_[values, later.numbers[name]] for name, values in self.numbers.items()},
            {name: np.r_[values, later.labels[name]] for name, values in self.labels.items()},
            self.dates,
        )

    def within(self, levels: Mapping[str, str]) -> Bools:
        matches = [self.labels[name] == level for name, level in levels.items()]
        return np.logical_and.reduce([np.ones(len(self), dtype=bool), *matches])

    def positions(self, factor: str, levels: list[str]) -> Floats:
        position = {level: at for at, level in enumerate(levels)}
        return np.array([position[level] for level in self.labels[factor]], dtype=float)


def samples(study: Study, models: Mapping[Cell, FittedModel]) -> dict[Cell, Sample]:
    """It takes a pass. A mixed model's residuals are those about its fixed part, which is what is drawn."""
    seeds, work = {file.input.name: at for at, file in enumerate(study.data.files)}, {}
    for group, model in models.items():
        work[group] = RowModel.of(model.solution).then(
            partial(Sample.of, study.frames, seeds, _ROWS / model.solution.n)
        )
    return study.revisit(work)
