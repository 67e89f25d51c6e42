"""The tables and screen of one fitted model."""

import numpy as np

from lmcli.analysis.fit import FitResult
from lmcli.estimators.model import FittedModel
from lmcli.formula.scales import Scale
from lmcli.formula.spec import Roles
from lmcli.inference.contrasts import coefficients
from lmcli.inference.estimability import estimable_coefficients
from lmcli.inference.percents import percent_effects
from lmcli.inference.wald import HypothesisTest
from lmcli.report.absorbed import absorbed_table, effects_table, nested_dummies
from lmcli.report.f_tests import TEST_HEADINGS, test_fields
from lmcli.report.instruments import instrument_paragraphs, instrument_tables
from lmcli.report.model import Paragraph, Report, Table, Text, View
from lmcli.report.numbers import is_undefined
from lmcli.report.side_by_side import NOT_ESTIMABLE
from lmcli.report.summary import goodness_of_fit, heading, summary_table
from lmcli.report.variances import random_effects_table, variance_paragraphs, variance_tables

LEVEL = 0.95
NOT_ESTIMABLE_NOTE = Text(
    f"{NOT_ESTIMABLE} Not estimable by itself: its value and test depend on which column was left out as aliased."
)


def interval_headings(level: float) -> dict[str, str]:
    low, high = (f"{100 * level:g}% {end}" for end in ("low", "high"))
    return {"estimate": "Estimate", "std_error": "Std. error", "conf_low": low, "conf_high": high}


def coefficient_table(model: FittedModel, level: float) -> Table:
    solution, estimates = model.solution, coefficients(model)
    columns = (estimates.estimate, estimates.std_error, estimates.t, estimates.p_value, *estimates.interval(level))
    rows = zip(solution.design.names, *(column.tolist() for column in (*columns, estimable_coefficients(solution))))
    table = Table.of("term estimate std_error t p_value conf_low conf_high estimable", rows)
    if np.isscalar(estimates.df):
        return table
    return Table((*table.columns, "df"), [(*row, df) for row, df in zip(table.rows, np.ravel(estimates.df).tolist())])


def _coefficients(table: Table, level: float) -> Paragraph:
    rows = [
        (term if estimable or is_undefined(estimate) else f"{term} {NOT_ESTIMABLE}", estimate, *rest)
        for (term, estimate, *rest), estimable in zip(table.rows, table.column("estimable"))
    ]
    headings = {"term": "Term", **interval_headings(level), "df": "df", "t": "t", "p_value": "p"}
    view = View(Table(table.columns, rows), {key: name for key, name in headings.items() if key in table.columns})
    return [view, NOT_ESTIMABLE_NOTE] if view.table.column("term") != table.column("term") else [view]


def fit_tables(result: FitResult, level: float) -> dict[str, Table]:
    design = result.model.solution.design
    factors = (
        (term.label, design.reference_of(term), *test_fields(test)) for term, test in result.factor_tests.items()
    )
    percents = ((each.term, each.step, *each.percents.tolist()) for each in percent_effects(result.model, level))
    return {
        "summary": summary_table(result.model, result.overall),
        "coefficients": coefficient_table(result.model, level),
        "factors": Table.of("term reference f df1 df2 p_value", factors),
        "percents": Table.of("term step percent percent_low percent_high", percents),
        "tests": _hypothesis_table(result.hypotheses, level),
        **variance_tables(result.model, level),
        "absorbed": absorbed_table(result.model),
        **instrument_tables(result.instruments, level),
    }


def _hypothesis_table(hypotheses: list[HypothesisTest], level: float) -> Table:
    rows = []
    for each in hypotheses:
        one = each.difference
        t, *estimate = np.r_[one.t, one.estimate, one.std_error, *one.interval(level)].tolist() if one else [None] * 5
        rows.append((each.text, t, *test_fields(each.test), *estimate))
    return Table.of("hypothesis t f df1 df2 p_value estimate std_error conf_low conf_high", rows)


def _hypotheses(table: Table | None, level: float) -> list[Paragraph]:
    if table is None:
        return []
    single = Table(table.columns, [row for row in table.rows if row[-1] is not None])
    joint = Table(table.columns, [row for row in table.rows if row[-1] is None])
    headings = {"hypothesis": "Hypothesis", **interval_headings(level), "t": "t", "p_value": "p"}
    if any("=" in text and not text.replace(" ", "").endswith("=0") for text in single.column("hypothesis")):
        headings["estimate"] = "Left - right"
    return [[View(single, headings)], [View(joint, {"hypothesis": "Hypothesis", **TEST_HEADINGS})]]


def fit_report(result: FitResult, roles: Roles, level: float, table: str | None = None) -> Report:
    """Tables with a row for each level are made only if they are asked for."""
    tables = fit_tables(result, level)
    if table in ("random_effects", "effects"):
        tables[table] = (effects_table if table == "effects" else random_effects_table)(result.model)
    return Report(tables, "coefficients", lambda: fit_paragraphs(result, tables, roles, level), result.notices)


def fit_paragraphs(result: FitResult, tables: dict[str, Table], roles: Roles, level: float) -> list[Paragraph]:
    intervals = interval_headings(level)
    scale = Scale.of(result.model.solution.design.formula.response)
    change = f"Change in {scale.original}" if scale else ""
    percents = {"percent": change, "percent_low": intervals["conf_low"], "percent_high": intervals["conf_high"]}
    return [
        heading(result.model, roles),
        _coefficients(tables["coefficients"], level),
        [View(tables["percents"], {"term": "Term", "step": "Step", **percents})],
        [View(tables["factors"], {"term": "Factor", "reference": "Reference", **TEST_HEADINGS})],
        *_hypotheses(tables.get("tests"), level),
        *variance_paragraphs(result.model, tables, {key: intervals[key] for key in ("conf_low", "conf_high")}),
        *instrument_paragraphs(result.model, result.instruments, level),
        goodness_of_fit(result.model, tables["summary"]),
        nested_dummies(result.model),
    ]
