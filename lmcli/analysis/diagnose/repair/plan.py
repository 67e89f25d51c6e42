"""The repair to advise: the best change, or the first few together where following the advice would take too long."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import numpy as np
from msgspec.structs import replace

from lmcli.analysis.diagnose.repair.change import MissingCodes, Step, SuspectRows
from lmcli.analysis.diagnose.repair.errors import with_rho
from lmcli.analysis.diagnose.repair.random_effects import random_effects, varies_within_groups
from lmcli.analysis.diagnose.repair.search import best_step
from lmcli.analysis.diagnose.repair.stage import Stage
from lmcli.analysis.diagnose.repair.suspect_rows import set_aside
from lmcli.data.screening.missing_codes import is_telltale
from lmcli.formula.syntax import Name
from lmcli.frozen import Frozen

_MOST_STEPS = 3
_FORESEEN = 10
# Of n(1 - ρ), for each parameter.
_NEAR_ONE = 4


class Repair(Frozen):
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
    def is_near_random_walk(self) -> bool:
        """REML, unlike ML, may then have its maximum at ρ = 1, where there is no fit."""
        fit = self.steps[-1].after
        rho = with_rho(fit).rho if fit.rho else 0
        return rho > 0.5 and fit.n * (1 - rho) < _NEAR_ONE * (fit.rank + 1)

    @property
    def rows(self) -> list[int]:
        """Those to check, as positions in the sample."""
        return self.steps[-1].after.omitted.tolist()


def repair(first: Stage, columns: Sequence[str], codes: Mapping[str, Sequence[float]]) -> Repair | None:
    """`codes` are the values that look like codes for a missing value, by column."""
    chain = list(islice(_chain(first, columns, codes), _FORESEEN))
    if not chain:
        return None
    taken = chain[: max(len(chain) - _steps_left(first) + 1, 1)]
    steps, after = [step for step, _ in taken], taken[-1][1]
    # A refit has no groups and, if it is of a sample, no neighbours.
    unmended = first.troubles.keys() - {step.change.kind for step in steps}
    unseen = [check for check in ("autocorrelation", "grouping") if after.checks.verdicts[check].grade == "skipped"]
    left = after.troubles | {check: first.troubles[check] for check in unseen if check in unmended}
    return Repair(steps, *([check for check in left if left[check] == grade] for grade in ("fail", "warn")))


def _steps_left(stage: Stage) -> int:
    """The look ahead is not exact. So a model that shows signs of earlier repairs is given fewer more."""
    formula, sample = stage.fit.formula, stage.fit.sample
    parts = [sample.part(part) for term in formula.terms for part in term.parts]
    has_curve = any(not isinstance(part, str) and sum(map(len, part)) > 1 for part in parts)
    is_transformed = not all(isinstance(x, Name) for x in (formula.response, *sample.covariates(formula)))
    has_errors = formula.has_variances or bool(stage.roles.weights)
    return max(_MOST_STEPS - is_transformed - has_curve - has_errors - stage.has_omitted, 1)


def _chain(first: Stage, columns: Sequence[str], codes: Mapping[str, Sequence[float]]) -> Iterator[tuple[Step, Stage]]:
    """Each change that a user who took all the advice would be given, with the stage that it leads to.

    Missing codes and groups come first. They are facts about the data, which no other repair should stand in for."""
    stage = first
    while step := _coded_rows(stage, codes) or _grouping(first, stage) or best_step(stage):
        step = _as_codes(step, columns)
        stage = stage.after(step)
        yield step, stage


def _grouping(first: Stage, stage: Stage) -> Step | None:
    groups = first.checks.groups
    if groups and "grouping" in first.failed and stage.can_take("grouping") and varies_within_groups(stage.fit):
        return random_effects(stage.fit, groups, str(stage.roles.unit or stage.roles.id))
    return None


def _coded_rows(stage: Stage, codes: Mapping[str, Sequence[float]]) -> Step | None:
    fit, values = stage.fit, sorted({code for each in codes.values() for code in each})
    rows = np.flatnonzero(np.isin(fit.of_used(fit.sample.rows.numbers), values).any(axis=0))
    if not stage.troubles or not 0 < len(rows) < fit.df - 1:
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
