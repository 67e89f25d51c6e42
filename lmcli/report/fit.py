"""The tables and screen of one fitted model."""

import numpy as np

from lmcli.analysis.fit import FitResult
from lmcli.errors import counted, listed
from lmcli.estimators.covariance import Sandwich
from lmcli.estimators.model import FittedModel, HasSumsOfSquares, HasVariances
from lmcli.formula.scales import Scale
from lmcli.formula.spec import Roles
from lmcli.inference.contrasts import coefficients
from lmcli.inference.estimability import estimable_coefficients
from lmcli.inference.percents import percent_effects
from lmcli.inference.wald import HypothesisTest, Test
from lmcli.report.f_tests import TEST_HEADINGS, test_fields
from lmcli.report.model import Paragraph, Report, Table, Text, Value, View
from lmcli.report.numbers import formatted, is_undefined, p_value, r_squared, significant, two_decimals
from lmcli.report.panels import (
    absorbed_fields,
    absorbed_table,
    effects_table,
    how_absorbed,
    instrument_paragraphs,
    instrument_tables,
    nested_dummies,
)
from lmcli.report.side_by_side import NOT_ESTIMABLE
from lmcli.report.variances import (
    random_effects_table,
    spread_line,
    variance_fields,
    variance_heading,
    variance_paragraphs,
    variance_tables,
)

LEVEL = 0.95
NOT_ESTIMABLE_NOTE = Text(
    f"{NOT_ESTIMABLE} Not estimable by itself: its value and test depend on which column was left out as aliased."
)


def interval_headings(level: float) -> dict[str, str]:
    low, high = (f"{100 * level:g}% {end}" for end in ("low", "high"))
    return {"estimate": "Estimate", "std_error": "Std. error", "conf_low": low, "conf_high": high}


def squares_fields(model: FittedModel) -> dict[str, float | None]:
    if not isinstance(model, HasSumsOfSquares):
        return dict.fromkeys(("rss", "r_squared", "adj_r_squared"))
    squares = model.squares
    return {"rss": squares.residual, "r_squared": squares.r_squared, "adj_r_squared": squares.adj_r_squared}


def residual_df(model: FittedModel) -> int | None:
    return None if isinstance(model, HasVariances) else model.solution.df_residual


def summary_table(model: FittedModel, overall: Test, **more: Value) -> Table:
    solution, likelihood, squares = model.solution, model.likelihood, squares_fields(model)
    return Table.record(
        formula=str(solution.design.formula),
        n=solution.n,
        n_dropped=solution.sums.dropped.total,
        rank=solution.rank,
        df_residual=residual_df(model),
        rss=squares.pop("rss"),
        sigma=model.sigma,
        **squares,
        centred=solution.constant is not None or solution.sums.basis.is_within,
        **dict(zip(("f", "f_df1", "f_df2", "f_p_value"), test_fields(overall))),
        log_likelihood=likelihood.log,
        aic=likelihood.criterion("aic"),
        bic=likelihood.criterion("bic"),
        n_clusters=_clusters(model),
        method=model.method,
        errors=model.covariance.label,
        n_excluded=solution.sums.dropped.excluded,
        omitted_lines=solution.sums.dropped.omitted_lines,
        **variance_fields(model),
        **absorbed_fields(model),
        **more,
    )


def _clusters(model: FittedModel) -> int | None:
    return model.covariance.clusters if isinstance(model.covariance, Sandwich) else None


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


def heading(model: FittedModel, roles: Roles, title: str = "") -> Paragraph:
    """The formula, the rows, and whatever about the method is not the default."""
    solution, dropped = model.solution, model.solution.sums.dropped
    remarks = [f"{counted(solution.n, 'row')} used"]
    if roles.where:
        remarks[0] += f" where {roles.where}, {dropped.excluded:,} excluded"
    if dropped.total:
        remarks[0] += f", {dropped.total:,} dropped: {dropped.reason}"
    if dropped.omitted:
        is_one = len(dropped.omitted) == 1 and dropped.omitted[0].first == dropped.omitted[0].last
        remarks.append(f"line{'' if is_one else 's'} {listed(map(str, dropped.omitted), 12)} omitted")
    if roles.dates:
        remarks.append(f"{listed(roles.dates)} in days since 1970-01-01")
    if roles.period:
        remarks.append(f"one period of {roles.time} is {roles.period}")
    if roles.weights:
        remarks.append(f"weighted by {roles.weights}")
    if model.method != "ols":
        remarks.append(model.method.upper())
    if model.covariance.is_robust:
        clusters = _clusters(model)
        remarks.append(f"errors: {model.covariance.label}" + (f" ({clusters:,} clusters)" if clusters else ""))
    return [
        Text(title or str(solution.design.formula), "title"),
        Text("; ".join(remarks)),
        *variance_heading(model, roles),
        *how_absorbed(model),
    ]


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
        goodness(tables["summary"]),
        nested_dummies(result.model),
    ]


def goodness(table: Table) -> Paragraph:
    summary = table.fields
    uncentred = "" if summary["centred"] else " (uncentred)"
    lines = [
        f"σ {significant(summary['sigma'])} on {significant(summary['df_residual'])} df   "
        f"R² {r_squared(summary['r_squared'])}{uncentred}   adjusted R² {r_squared(summary['adj_r_squared'])}"
    ]
    if summary["n_singletons"] is not None:
        lines[0] += f"   within R² {r_squared(summary['r_squared_within'])}"
    if summary["df_residual"] is None:
        lines = [spread_line(table)]
    if summary["f"] is not None:
        lines.append(
            f"F {two_decimals(summary['f'])} on {summary['f_df1']:,} and {significant(summary['f_df2'])} df"
            f"{uncentred}   p {p_value(summary['f_p_value'])}"
        )
    if summary["method"] == "2sls":
        return list(map(Text, lines))
    likelihood, aic, bic = (formatted(table, name)[0] for name in ("log_likelihood", "aic", "bic"))
    restricted = "Restricted log" if summary["method"] == "reml" else "Log"
    return [*map(Text, lines), Text(f"{restricted}-likelihood {likelihood}   AIC {aic}   BIC {bic}")]
