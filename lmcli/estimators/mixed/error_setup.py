"""From --variance and --correlation, and a group's rows, to the structure of its errors; or why they cannot have it."""

from __future__ import annotations

import shlex
from collections.abc import Iterable
from itertools import combinations

import numpy as np

from lmcli import limits
from lmcli.core.types import Bools, Floats
from lmcli.data.passes.scratch import Scratch
from lmcli.design.study import Study
from lmcli.design.time.clock import LINES_IN_A_FILE
from lmcli.errors import DataError, quoted
from lmcli.estimators.mixed.columns import MixedDesign, ModelColumns
from lmcli.estimators.mixed.correlation import AR1, Correlation, Exchangeable, follows_in
from lmcli.estimators.mixed.errors import ErrorStructure, cell_of
from lmcli.estimators.mixed.held_rows import HeldRows, Holding, RowCollector, with_previous
from lmcli.estimators.mixed.unstructured import Unstructured
from lmcli.estimators.mixed.variance_functions import ByLevel, Power, VarianceFunction
from lmcli.formula.error_terms import ErrorTerms
from lmcli.formula.syntax import Node


class ErrorSetup:
    def __init__(self, study: Study, terms: ErrorTerms) -> None:
        self._study, self.terms, self._scratch = study, terms, Scratch()
        # The variance follows a factor, or a variable.
        self._factor = next(iter(study.schema.factors_of(terms.variance)), None) if terms.variance else None
        self._variable = terms.variance.parts[0] if terms.variance and not self._factor else None
        self._time = study.schema.factors_of(terms.time)[0] if terms.time else None

    def collector(self, columns: ModelColumns, response: Node) -> RowCollector:
        study, variable = self._study, response if self.terms.of_fitted else self._variable
        cells = (cell_of(*pair) for pair in combinations(columns.groupings, 2))
        factors = ((name,) for name in (self._factor, self._time) if name)
        return RowCollector(
            self._scratch,
            columns,
            [file.input.name for file in study.data.files],
            list(dict.fromkeys([*columns.groupings, *cells, *factors])),
            [study.schema.position_of(variable)] if variable else [],
        )

    def holding(self, width: int) -> Holding:
        roles, kind = self._study.roles, self.terms.correlation
        return Holding(width, by_clock=bool(kind or roles.time or roles.unit), whole_units=kind not in (None, "ar1"))

    def structure(self, rows: HeldRows, mixed_design: MixedDesign) -> ErrorStructure:
        variance: VarianceFunction | None = None
        if self._factor:
            variance = self._by_level(rows, mixed_design, self._factor)
        elif self._variable:
            variance = self.power(rows, (stretch.variables[0] for stretch in rows.stretches), rows.scratch)
        elif self.terms.of_fitted:
            length = mixed_design.solution.rss**0.5
            fitted = (its.variables[0] - its.values[-1] * length / its.root_weights for its in rows.stretches)
            variance = self.power(rows, fitted, Scratch())
        return ErrorStructure(rows, variance, self._correlation(rows) if self.terms.correlation else None)

    def power(self, rows: HeldRows, covariate: Iterable[Floats], scratch: Scratch) -> Power:
        name = str(self._variable or "the fitted value")
        with np.errstate(divide="ignore"):
            logs = scratch.spool(np.log(np.abs(each)) for each in covariate)
        if place := self._place(rows, map(np.isneginf, logs)):
            raise DataError(
                f"{place}: {name} is 0, and a power of that is no spread",
                "Use a column that is never 0. For an SD for each of its values, write --variance 'factor(COLUMN)'",
            )
        if np.ptp([(each.min(), each.max()) for each in logs]) <= 1e-12:
            raise DataError(f"--variance: {name} has one size in all the rows used", "Leave --variance out")
        return Power(logs, self._variable)

    def _by_level(self, rows: HeldRows, mixed_design: MixedDesign, factor: str) -> VarianceFunction:
        names = mixed_design.solution.sums.basis.levels[factor]
        if len(names) == 1:
            raise DataError(f"--variance: {quoted(factor)} has only one level in the rows used", "Leave --variance out")
        places = {name: at for at, name in enumerate(names)}
        in_order = np.array([places[label] for (label,) in rows.levels[factor,].cells], dtype=np.int32)
        found = ByLevel(factor, names, rows.scratch.spool(in_order[its] for its in rows.codes[factor,]), rows)
        if (counts := found.counts).min() == 1 or (squares := found.squares).min() < 1e-24:
            level = names[int(counts.argmin() if counts.min() == 1 else squares.argmin())]
            lack = "one row" if counts.min() == 1 else "no residual variance"
            raise DataError(
                f"--variance: {factor} {quoted(level)} has {lack}, so its SD cannot be estimated",
                "Merge it with another level, or leave out its rows",
            )
        return found

    def _correlation(self, rows: HeldRows) -> Correlation:
        kind, unit = self.terms.correlation, self._study.roles.unit
        if not any(follows.any() for follows in follows_in(rows)):
            raise DataError(f"no unit has two rows, so there is no {kind} correlation to estimate", "Check --unit")
        for grouping in rows.columns.groupings:
            changes = (now != before for now, before in with_previous(rows.codes[grouping]))
            if place := self._place(rows, map(np.logical_and, follows_in(rows), changes)):
                raise DataError(
                    f"{place}: {':'.join(grouping)} changes within a unit. "
                    "With --correlation, each unit must lie in one level of every random grouping",
                    "Leave out that random term"
                    if unit
                    else f"Name the units, as in --unit {shlex.quote(grouping[-1])}",
                )
        if self._time:
            return self._unstructured(rows, self._time)
        return AR1(rows) if kind == "ar1" else Exchangeable(rows)

    def _unstructured(self, rows: HeldRows, time: str) -> Unstructured:
        labels = rows.levels[time,]
        of_labels = np.empty(len(labels))
        for stretch, codes in zip(rows.stretches, rows.codes[time,]):
            of_labels[codes] = stretch.times
        times, examples = np.unique(of_labels, return_index=True)
        if len(times) > limits.UNSTRUCTURED_TIMES:
            raise DataError(
                f"{quoted(time)} has {len(times):,} values, past the limit of {limits.UNSTRUCTURED_TIMES} times",
                "Give the planned visit as --time, or use --correlation ar1",
            )
        names = [label for (label,) in labels[examples].cells]
        found = Unstructured(time, names, times, rows)
        if not found.together.all():
            first, second = (quoted(names[at]) for at in np.argwhere(found.together == 0)[0])
            raise DataError(
                f"no unit has both {time} {first} and {second}, so their correlation cannot be estimated",
                "Use --correlation ar1 or exchangeable, or leave out one of those times",
            )
        return found

    def _place(self, rows: HeldRows, conditions: Iterable[Bools]) -> str | None:
        """Of the first row that meets one."""
        for stretch, meets in zip(rows.stretches, conditions):
            if meets.any():
                file, line = divmod(int(stretch.places[meets.argmax()]), LINES_IN_A_FILE)
                return self._study.data.files[file].place(line)
        return None
