"""From the options of `anova` to marginal means, and what a reader of those should know."""

from __future__ import annotations

import math
import shlex
from collections import Counter
from collections.abc import Mapping

import numpy as np

from lmcli import limits
from lmcli.core.types import Cell, Unavailable
from lmcli.data.cells.looks import number_in
from lmcli.design.design import Design
from lmcli.design.study import Study
from lmcli.errors import DataError, Notice, UsageError, listed, quoted
from lmcli.estimators.model import FittedModel
from lmcli.formula.arithmetic import evaluate
from lmcli.formula.inputs import inputs_of
from lmcli.formula.means_spec import MeansSpec, spelled
from lmcli.formula.syntax import Name, Node, days_in
from lmcli.formula.terms import Term
from lmcli.frozen import Frozen
from lmcli.inference.means import Means, MeansRequest, level_named, marginal_means
from lmcli.inference.wald import SIGNIFICANCE, Test


class Interaction(Frozen):
    """A significant one that the means hide: it has these factors, averaged over, and these columns, at their means."""

    term: Term
    p_value: float
    factors: list[str]
    columns: list[str]


class MeansResult(Frozen):
    spec: MeansSpec
    means: Means
    # The rows in each mean's cell.
    counts: list[int]
    # The columns that count days.
    dates: tuple[str, ...]
    hidden: list[Interaction]
    notices: list[Notice]


def check_means(study: Study, spec: MeansSpec) -> None:
    """What does not depend on the group."""
    factors, columns = _factors(study), covariate_columns(study)
    compared, within = spec.names(factors)
    if not compared:
        example = shlex.quote(factors[0]) if factors else "FACTOR"
        raise UsageError("the model has no one factor whose means are meant", f"Add --means {example}")
    for name in (name for name in (*compared, *within) if name not in factors):
        if name not in study.data.header:
            raise DataError(f"--means: the model has no factor {quoted(name)}", f"It has {listed(factors) or 'none'}")
        remedy = f"Name it among the terms and, if it is numbers, add --factor {shlex.quote(name)}"
        if name in within and spelled(name, columns) in columns:
            remedy = f"Add --factor {shlex.quote(name)}, or leave it out and add --at {shlex.quote(name + '=VALUE')}"
        raise DataError(f"--means: {quoted(name)} is not a factor of the model", remedy)
    held = [spelled(name, [*factors, *columns]) for name, _ in spec.at]
    for name in (name for name in held if name not in (*factors, *columns)):
        others = listed(each for each in (*columns, *factors) if each not in (*compared, *within))
        raise DataError(f"--at: the model's terms do not use {quoted(name)}", f"They use {others or 'no other'}")
    for name in (name for name, times in Counter([*compared, *within, *held]).items() if times > 1):
        raise UsageError(f"--means and --at name {quoted(name)} more than once", "Name it once")


def covariate_columns(study: Study) -> list[str]:
    """The numeric columns of the terms and offsets."""
    return list(inputs_of(*_covariates(study)))


def column_means(study: Study, model: FittedModel) -> dict[str, float]:
    sums = model.solution.sums
    return {name: sums.totals[Name(name)] / sums.n for name in covariate_columns(study)}


def means_of(study: Study, group: Cell, model: FittedModel, spec: MeansSpec, tests: Mapping[Term, Test]) -> MeansResult:
    design, values = model.solution.design, column_means(study, model)
    factors = _factors(study)
    at = {spelled(name, [*factors, *values]): text for name, text in spec.at}
    levels = {name: level_named(at[name], design.levels[name], "--at", name) for name in at if name in factors}
    values |= {name: _number(name, at[name]) for name in at if name not in factors}
    learned = model.solution.sums.learned.transform()
    for node in (node for node in _covariates(study) if inputs_of(node).keys() & at.keys()):
        if not abs(evaluate(node, values.__getitem__, learned)) < limits.MAGNITUDE:
            raise DataError(f"--at: {node} is undefined there", "Choose a value within the data")
    compared, within = spec.names(factors)
    request = MeansRequest(tuple(compared), tuple(within), levels, values, spec.adjustment, spec.against)
    means, counts = marginal_means(model, request), study.sums.cell_counts(group)
    hidden = _hidden(design, request, list(at), tests)
    dates = tuple(study.frames.reading.dates)
    return MeansResult(spec, means, [counts.get(cell, 0) for cell in means.cells], dates, hidden, _notices(means))


def _factors(study: Study) -> list[str]:
    """Of the fixed terms."""
    return list(dict.fromkeys(name for term in study.formulas[0].terms for name in study.schema.factors_of(term)))


def _covariates(study: Study) -> list[Node]:
    return [*study.schema.recipe.variables[: study.schema.covariates], *study.formulas[0].offsets]


def _number(name: str, text: str) -> float:
    if not math.isfinite(value := float(number_in(text.strip()) or days_in(text))):
        raise UsageError(
            f"--at: {quoted(name)} needs one number, found {quoted(text)}", "Write it like 2.5 or 2024-01-31"
        )
    return value


def _hidden(design: Design, request: MeansRequest, held: list[str], tests: Mapping[Term, Test]) -> list[Interaction]:
    """A term counts only beside its margin: a:b in a/b tests the levels of b, and no interaction."""
    hidden, terms = [], {frozenset(term.parts) for term in tests}
    for term, test in tests.items():
        if isinstance(test, Unavailable) or not test.p_value < SIGNIFICANCE:
            continue
        parts = dict(zip(term.parts, design.schema.parts[term]))
        crossed = any(part in request.compared and frozenset(parts) - {node} in terms for node, part in parts.items())
        factors = [name for name in design.schema.factors_of(term) if name not in request.factors]
        numeric = inputs_of(*(node for node, part in parts.items() if not isinstance(part, str)))
        columns = [name for name in numeric if name not in held]
        if crossed and (factors or columns):
            hidden.append(Interaction(term, test.p_value, factors, columns))
    return hidden


def _notices(means: Means) -> list[Notice]:
    request, notices = means.request, []
    name, width = ":".join((*request.compared, *request.within)), len(request.compared) + len(request.within)
    if lost := [":".join(cell[:width]) for cell, mean in zip(means.cells, means.estimates.estimate) if np.isnan(mean)]:
        message = f"the mean of {name} cannot be estimated for {listed(lost)}: a cell is empty or aliased"
        notices.append(Notice("not_estimable", message))
    if means.families is None:
        message = f"{name} has more than {limits.PAIRED_LEVELS:,} levels, so its pairs are not listed"
        notices.append(Notice("too_many_pairs", message))
    return notices
