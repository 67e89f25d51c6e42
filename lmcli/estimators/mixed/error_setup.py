"""From --variance and --correlation, and a group's rows, to the structure of its errors; or why they cannot have it."""

from __future__ import annotations

import shlex
from functools import cached_property

import numpy as np

from lmcli import limits
from lmcli.core.types import Floats, Ints
from lmcli.design.study import Study
from lmcli.errors import DataError, quoted
from lmcli.estimators.mixed.columns import MixedDesign, ModelColumns
from lmcli.estimators.mixed.correlation import AR1, Correlation, Exchangeable, Series, Unstructured
from lmcli.estimators.mixed.errors import ErrorStructure
from lmcli.estimators.mixed.held_rows import CollectedRows, HeldRows, RowCollector
from lmcli.estimators.mixed.variance_functions import ByLevel, Power, VarianceFunction
from lmcli.formula.error_terms import ErrorTerms
from lmcli.formula.syntax import Node


class ErrorSetup:
    def __init__(self, study: Study, terms: ErrorTerms) -> None:
        self._study, self.terms = study, terms
        # The variance follows a factor, or a variable.
        self._factor = next(iter(study.schema.factors_of(terms.variance)), None) if terms.variance else None
        self._variable = terms.variance.parts[0] if terms.variance and not self._factor else None
        self._time = study.schema.factors_of(terms.time)[0] if terms.time else None

    def collector(self, columns: ModelColumns, response: Node) -> RowCollector:
        study, variable = self._study, response if self.terms.of_fitted else self._variable
        return RowCollector(
            columns,
            [file.input.name for file in study.data.files],
            list(filter(None, [self._factor, self._time])),
            [study.schema.position_of(variable)] if variable else [],
        )

    def rows(self, parts: CollectedRows) -> HeldRows:
        if not self.terms.correlation:
            return parts.joined(np.arange(len(parts.places)))
        ranks = self._ranks[self._study.clock.places.searchsorted(parts.places)]
        return parts.joined(
            ranks if len(ranks) == len(self._ranks) else ranks.argsort(kind="stable").argsort(kind="stable")
        )

    @cached_property
    def _ranks(self) -> Ints:
        ranks = np.empty_like(self._study.clock.order)
        ranks[self._study.clock.order] = np.arange(len(ranks))
        return ranks

    def structure(self, rows: HeldRows, mixed_design: MixedDesign) -> ErrorStructure:
        residuals, variance = rows.columns.values[-1], None
        if self._factor:
            variance = self._by_level(rows, mixed_design, self._factor)
        elif self._variable:
            variance = self.power(rows, rows.variables[0])
        elif self.terms.of_fitted:
            variance = self.power(
                rows, rows.variables[0] - residuals * mixed_design.solution.rss**0.5 / rows.root_weights
            )
        return ErrorStructure(rows.columns, variance, self._correlation(rows) if self.terms.correlation else None)

    def power(self, rows: HeldRows, covariate: Floats) -> Power:
        name = str(self._variable or "the fitted value")
        if not covariate.all():
            raise DataError(
                f"{self._place(rows, int((covariate == 0).argmax()))}: {name} is 0, and a power of that is no spread",
                "Use a column that is never 0. For an SD for each of its values, write --variance 'factor(COLUMN)'",
            )
        if np.ptp(np.abs(covariate)) <= 1e-12 * abs(covariate[0]):
            raise DataError(f"--variance: {name} has one size in all the rows used", "Leave --variance out")
        return Power(covariate, self._variable)

    def _by_level(self, rows: HeldRows, mixed_design: MixedDesign, factor: str) -> VarianceFunction:
        labels, codes = rows.factors[factor]
        names = mixed_design.solution.sums.basis.levels[factor]
        if len(names) == 1:
            raise DataError(f"--variance: {quoted(factor)} has only one level in the rows used", "Leave --variance out")
        places = {name: at for at, name in enumerate(names)}
        codes, residuals = np.array([places[label] for (label,) in labels.cells])[codes], rows.columns.values[-1]
        if (counts := np.bincount(codes)).min() == 1 or (squares := np.bincount(codes, residuals**2)).min() < 1e-24:
            level = names[int(counts.argmin() if counts.min() == 1 else squares.argmin())]
            lack = "one row" if counts.min() == 1 else "no residual variance"
            raise DataError(
                f"--variance: {factor} {quoted(level)} has {lack}, so its SD cannot be estimated",
                "Merge it with another level, or leave out its rows",
            )
        return ByLevel(factor, names, codes, residuals)

    def _correlation(self, rows: HeldRows) -> Correlation:
        clock, kind = self._study.clock, self.terms.correlation
        units, times = rows.units_and_times(clock)
        follows = np.diff(units) == 0
        series = Series(np.r_[0, np.cumsum(~follows)], times)
        if not follows.any():
            raise DataError(f"no unit has two rows, so there is no {kind} correlation to estimate", "Check --unit")
        for grouping, codes in zip(rows.collector.columns.groupings, rows.columns.codes):
            if (changes := follows & (np.diff(codes) != 0)).any():
                name, unit = ":".join(grouping), clock.spec.unit
                raise DataError(
                    f"{self._place(rows, int(changes.argmax()) + 1)}: {name} changes within a unit. "
                    "With --correlation, each unit must lie in one level of every random grouping",
                    "Leave out that random term"
                    if unit
                    else f"Name the units, as in --unit {shlex.quote(grouping[-1])}",
                )
        if self._time:
            return self._unstructured(rows, series, self._time)
        return AR1(series, rows.columns.values[-1]) if kind == "ar1" else Exchangeable(series)

    def _unstructured(self, rows: HeldRows, series: Series, time: str) -> Unstructured:
        (labels, codes), examples = rows.factors[time], np.unique(series.times, return_index=True)[1]
        if len(examples) > limits.UNSTRUCTURED_TIMES:
            raise DataError(
                f"{quoted(time)} has {len(examples):,} values, past the limit of {limits.UNSTRUCTURED_TIMES} times",
                "Give the planned visit as --time, or use --correlation ar1",
            )
        names = [label for (label,) in labels[codes[examples]].cells]
        found = Unstructured(time, names, series, rows.columns.values[-1])
        if not found.together.all():
            first, second = (quoted(names[at]) for at in np.argwhere(found.together == 0)[0])
            raise DataError(
                f"no unit has both {time} {first} and {second}, so their correlation cannot be estimated",
                "Use --correlation ar1 or exchangeable, or leave out one of those times",
            )
        return found

    def _place(self, rows: HeldRows, position: int) -> str:
        file, line = rows.file_and_line(position)
        return self._study.data.files[file].place(line)
