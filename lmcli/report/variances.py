"""The tables and screen of random effects and of the errors' own parameters."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from lmcli.errors import counted
from lmcli.estimators.model import FittedModel, HasVariances
from lmcli.formula.spec import Roles
from lmcli.formula.syntax import Name
from lmcli.report.model import Paragraph, Table, Text, Value, View
from lmcli.report.numbers import is_undefined, percent, r_squared, significant

if TYPE_CHECKING:
    from lmcli.estimators.mixed.identification import Relations


def variance_fields(model: FittedModel) -> dict[str, Value]:
    keys = "singular", "r_squared_marginal", "r_squared_conditional"
    if not isinstance(model, HasVariances):
        return dict.fromkeys(keys)
    return dict(zip(keys, (model.variances.simpler is not None, *model.variances.r_squared)))


def variance_tables(model: FittedModel, level: float) -> dict[str, Table]:
    variances = model.variances if isinstance(model, HasVariances) else None
    components: Iterable[Sequence[Value]] = (
        (block.term.label, name, block.levels, sd.variance, sd.estimate, *sd.interval(level), share)
        for block, name, sd, share in (variances.components() if variances else ())
    )
    pairs = variances.correlations() if variances else ()
    correlations = ((block.term.label, name, other, value) for block, name, other, value in pairs)
    errors = variances.error_parameters() if variances else ()
    return {
        "variance_components": Table.of("grouping term n_levels variance sd conf_low conf_high share", components),
        "correlations": Table.of("grouping term other correlation", correlations),
        "error_parameters": Table.of(
            "parameter estimate conf_low conf_high",
            ((name, each.estimate, *each.interval(level)) for name, each in errors),
        ),
    }


def random_effects_table(model: FittedModel) -> Table:
    rows = (
        (effects.block.term.label, level, name, estimate, error)
        for effects in (model.level_effects() if isinstance(model, HasVariances) else ())
        for level, estimates, errors in effects.in_order(model.solution.sums.basis.recipe.orders)
        for name, estimate, error in zip(effects.block.names, estimates, errors)
    )
    return Table.of("grouping level term estimate std_error", rows)


def variance_heading(model: FittedModel, roles: Roles) -> list[Text]:
    if not isinstance(model, HasVariances):
        return []
    errors, kind = ", and ".join(model.variances.error_labels), model.solution.design.formula.errors
    if kind and kind.correlation:
        errors += f" over {roles.time or 'the order of the rows'}" * (kind.correlation != "exchangeable")
        errors += f" within {roles.unit}" * bool(roles.unit)
    return [Text(line) for line in (_how_grouped(model.variances.relations), errors and f"Errors: {errors}") if line]


def _how_grouped(relations: Relations) -> str:
    phrases = []
    for grouping, levels in relations.levels.items():
        phrases.append(f"{':'.join(grouping)}: {counted(levels, 'level')}")
        if grouping in relations.within:
            phrases[-1] += f", nested in {':'.join(relations.within[grouping])}"
        if crossed := [":".join(each.first) for each in relations.crossings if each.second == grouping]:
            phrases[-1] += f", crossed with {' and '.join(crossed)}"
    return "; ".join(phrases)


def _recurring(relations: Relations) -> list[Text]:
    pairs = ((Name(*each.first), Name(*each.second)) for each in relations.crossings if each.may_be_nested)
    return [
        Text(
            f"The same levels of {inner} recur across {outer}, so the two are read as crossed. If those labels only "
            f"number the units within each {outer}, write (1 | {outer}/{inner})."
        )
        for outer, inner in pairs
    ]


def variance_paragraphs(model: FittedModel, tables: dict[str, Table], bounds: dict[str, str]) -> list[Paragraph]:
    """`bounds` has the headings of an interval's ends."""
    if not isinstance(model, HasVariances):
        return []
    components = tables["variance_components"]
    rows = [(*row[:-1], "" if is_undefined(row[-1]) else percent(row[-1])) for row in components.rows]
    headings = {"grouping": "Random effects", "term": "Term", "sd": "SD", **bounds}
    headings |= {"share": "Share"} if any(row[-1] for row in rows) else {}
    errors = tables["error_parameters"]
    # With time in seconds, ρ may differ from 1 only in its sixth digit.
    shown = [(name, *map(r_squared if name.startswith("rho") else significant, rest)) for name, *rest in errors.rows]
    correlations = {"grouping": "Correlation in", "term": "Term", "other": "With", "correlation": "r"}
    return [
        [View(Table(components.columns, rows), headings, ["share"]), *_recurring(model.variances.relations)],
        [View(tables["correlations"], correlations)],
        [
            View(
                Table(errors.columns, shown),
                {"parameter": "Errors", "estimate": "Estimate", **bounds},
                errors.columns[1:],
            )
        ],
    ]


def spread_line(summary: Table) -> str:
    fields = summary.fields
    line = f"σ {significant(fields['sigma'])}"
    if is_undefined(fields["r_squared_marginal"]):
        return line
    marginal, conditional = r_squared(fields["r_squared_marginal"]), r_squared(fields["r_squared_conditional"])
    return f"{line}   R² {marginal} by the fixed terms, {conditional} with the random effects"
