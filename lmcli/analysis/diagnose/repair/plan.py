"""The repair to advise: the best change, or the first few together where following the advice would take too long."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from lmcli.analysis.diagnose.repair.change import MissingCodes, Step, SuspectRows
from lmcli.analysis.diagnose.repair.random_effects import random_effects
from lmcli.analysis.diagnose.repair.search import Search
from lmcli.analysis.diagnose.repair.structure import can_take
from lmcli.analysis.diagnose.repair.suspect_rows import set_aside
from lmcli.data.missing_codes import is_telltale

MOST_STEPS = 3
_FORESEEN = 10


@dataclass(frozen=True)
class Repair:
    steps: list[Step]
    still_failing: list[str]
    still_warning: list[str]

    @property
    def kind(self) -> str:
        return self.steps[0].change.kind

    @property
    def bic_change(self) -> float:
        return sum(step.bic_change for step in self.steps)

    @property
    def rows(self) -> list[int]:
        """Those to check, as positions in the sample."""
        return self.steps[-1].after.omitted.tolist()


def repair(
    first: Search, columns: Sequence[str], codes: Mapping[str, Sequence[float]], steps_left: int
) -> Repair | None:
    """`codes` are the values that look like codes for a missing value, by column."""
    chain = list(islice(_chain(first, columns, codes), _FORESEEN))
    if not chain:
        return None
    taken = chain[: max(len(chain) - steps_left + 1, 1)]
    steps, after = [step for step, _ in taken], taken[-1][1]
    # A refit has no groups and, if it is of a sample, no neighbours.
    kinds, verdicts = {step.change.kind for step in steps}, after.checks.verdicts
    unseen = [check for check in ("autocorrelation", "grouping") if verdicts[check].grade == "skipped"]
    left = after.troubles | {check: first.troubles[check] for check in unseen if check in first.troubles.keys() - kinds}
    return Repair(steps, *([check for check in left if left[check] == grade] for grade in ("fail", "warn")))


def _chain(
    first: Search, columns: Sequence[str], codes: Mapping[str, Sequence[float]]
) -> Iterator[tuple[Step, Search]]:
    """Each change that a user who took all the advice would be given, with the search that follows it.

    Missing codes and groups come first. They are facts about the data, which no other repair should stand in for."""
    search, groups, roles = first, first.checks.groups, first.roles
    while True:
        step = _coded_rows(search, columns, codes)
        is_grouped = first.troubles.get("grouping") == "fail" and can_take("grouping", search.fit.formula, roles)
        if not step and groups and is_grouped:
            step = random_effects(search.fit, groups, str(roles.unit or roles.id))
        if not (step := step or search.best):
            return
        step = _as_codes(step, columns)
        fit, has_omitted = step.after, search.has_omitted or step.change.kind == "rows"
        search = replace(search, fit=fit, checks=fit.checks, notable=fit.notable, has_omitted=has_omitted)
        yield step, search


def _coded_rows(search: Search, columns: Sequence[str], codes: Mapping[str, Sequence[float]]) -> Step | None:
    fit, values = search.fit, sorted({code for each in codes.values() for code in each})
    if not search.troubles:
        return None
    rows = np.flatnonzero(np.isin(fit.of_used(fit.sample.rows.numbers), values).any(axis=0))
    if not 0 < len(rows) < fit.df - 1:
        return None
    return replace(set_aside(fit, rows), change=MissingCodes(tuple(values), tuple(codes)))


def _as_codes(step: Step, columns: Sequence[str]) -> Step:
    """A code that stands in one row only is not warned of, but explains that row."""
    if isinstance(step.change, SuspectRows):
        numbers = step.after.sample.rows.numbers
        for name, values in zip(columns, numbers[:, step.change.rows]):
            is_only_there = np.isin(numbers, values).any(axis=0).sum() == len(values)
            if is_telltale(values).all() and is_only_there and np.abs(values).min() > 100:
                return replace(step, change=MissingCodes(tuple(np.unique(values).tolist()), (name,)))
    return step
