"""The tables and screen of one fitted model."""

from typing import Any

from lmcli.analysis.fit import FitResult
from lmcli.core.types import Unavailable
from lmcli.errors import counted
from lmcli.estimation.fit import Fit
from lmcli.estimation.inference import Inference, Test
from lmcli.formula.scales import Scale
from lmcli.formula.spec import Roles
from lmcli.report.model import Paragraph, Report, Table, Text, View
from lmcli.report.numbers import formatted, is_undefined, p_value, r_squared, significant, two_decimals

LEVEL = 0.95
TEST_HEADINGS = {"f": "F", "df1": "df1", "df2": "df2", "p_value": "p"}
NOT_ESTIMABLE = "†"
NOT_ESTIMABLE_NOTE = Text(
    f"{NOT_ESTIMABLE} Not estimable by itself: its value and test depend on which column was left out as aliased."
)


def test_fields(test: Test) -> tuple[Any, ...]:
    """f, df1, df2, p_value"""
    return (None,) * 4 if isinstance(test, Unavailable) else (test.statistic, *test.df, test.p_value)


def interval_headings(level: float) -> dict[str, str]:
    low, high = (f"{100 * level:g}% {end}" for end in ("low", "high"))
    return {"estimate": "Estimate", "std_error": "Std. error", "conf_low": low, "conf_high": high}


def summary_table(inference: Inference, overall: Test, method: str = "ols", **more: Any) -> Table:
    fit = inference.fit
    return Table.record(
        formula=str(fit.design.formula),
        n=fit.n,
        n_dropped=fit.sample.dropped.total,
        rank=fit.rank,
        df_residual=fit.df_residual,
        rss=fit.rss,
        sigma=fit.sigma(method),
        r_squared=fit.r_squared,
        adj_r_squared=fit.adj_r_squared,
        centred=fit.constant is not None,
        **dict(zip(("f", "f_df1", "f_df2", "f_p_value"), test_fields(overall))),
        log_likelihood=fit.log_likelihood(method),
        aic=fit.aic(method),
        bic=fit.bic(method),
        n_clusters=inference.covariance.clusters,
        method=method,
        errors=inference.covariance.label,
        **more,
    )


def coefficient_table(inference: Inference, level: float) -> Table:
    fit, estimates = inference.fit, inference.coefficients
    columns = (estimates.estimate, estimates.std_error, estimates.t, estimates.p_value, *estimates.interval(level))
    rows = zip(fit.design.names, *(column.tolist() for column in (*columns, fit.estimable)))
    return Table.of("term estimate std_error t p_value conf_low conf_high estimable", rows)


def _coefficients(table: Table, level: float) -> Paragraph:
    rows = [
        (term if estimable or is_undefined(estimate) else f"{term} {NOT_ESTIMABLE}", estimate, *rest, estimable)
        for term, estimate, *rest, estimable in table.rows
    ]
    view = View(Table(table.columns, rows), {"term": "Term", **interval_headings(level), "t": "t", "p_value": "p"})
    return [view, NOT_ESTIMABLE_NOTE] if view.table.column("term") != table.column("term") else [view]


def fit_tables(result: FitResult, level: float, method: str = "ols") -> dict[str, Table]:
    design = result.fit.design
    factors = (
        (term.label, design.reference_of(term), *test_fields(test)) for term, test in result.factor_tests.items()
    )
    tests = ((each.text, each.t, *test_fields(each.test)) for each in result.hypotheses)
    percents = ((each.term, each.step, *each.percents.tolist()) for each in result.percent_effects(level))
    return {
        "summary": summary_table(result.inference, result.overall, method),
        "coefficients": coefficient_table(result.inference, level),
        "factors": Table.of("term reference f df1 df2 p_value", factors),
        "percents": Table.of("term step percent percent_low percent_high", percents),
        "tests": Table.of("hypothesis t f df1 df2 p_value", tests),
    }


def fit_report(result: FitResult, roles: Roles, level: float, method: str) -> Report:
    tables = fit_tables(result, level, method)
    return Report(tables, "coefficients", lambda: fit_paragraphs(result, tables, roles, level), result.notices)


def heading(inference: Inference, roles: Roles, title: str = "", method: str = "ols") -> Paragraph:
    """The formula, the rows, and whatever about the method is not the default."""
    fit, covariance = inference.fit, inference.covariance
    remarks = [rows_used(fit)]
    remarks += [f"weighted by {roles.weights}"] * bool(roles.weights) + [method.upper()] * (method != "ols")
    if covariance.matrix is not None:
        clusters = f" ({covariance.clusters:,} clusters)" if covariance.clusters else ""
        remarks.append(f"errors: {covariance.label}{clusters}")
    return [Text(title or str(fit.design.formula), "title"), Text("; ".join(remarks))]


def rows_used(fit: Fit) -> str:
    dropped = fit.sample.dropped
    return f"{counted(fit.n, 'row')} used" + (f", {dropped.total:,} dropped: {dropped.reason}" if dropped.total else "")


def fit_paragraphs(result: FitResult, tables: dict[str, Table], roles: Roles, level: float) -> list[Paragraph]:
    summary, intervals = tables["summary"].fields, interval_headings(level)
    scale = Scale.of(result.fit.design.formula.response)
    change = f"Change in {scale.original}" if scale else ""
    percents = {"percent": change, "percent_low": intervals["conf_low"], "percent_high": intervals["conf_high"]}
    return [
        heading(result.inference, roles, method=summary["method"]),
        _coefficients(tables["coefficients"], level),
        [View(tables["percents"], {"term": "Term", "step": "Step", **percents})],
        [View(tables["factors"], {"term": "Factor", "reference": "Reference", **TEST_HEADINGS})],
        [View(tables.get("tests", Table((), [])), {"hypothesis": "Hypothesis", "t": "t", **TEST_HEADINGS})],
        goodness(tables["summary"]),
    ]


def goodness(table: Table) -> Paragraph:
    summary = table.fields
    uncentred = "" if summary["centred"] else " (uncentred)"
    lines = [
        f"σ {significant(summary['sigma'])} on {summary['df_residual']:,} df   "
        f"R² {r_squared(summary['r_squared'])}{uncentred}   adjusted R² {r_squared(summary['adj_r_squared'])}"
    ]
    if summary["f"] is not None:
        lines.append(
            f"F {two_decimals(summary['f'])} on {summary['f_df1']:,} and {summary['f_df2']:,} df{uncentred}   "
            f"p {p_value(summary['f_p_value'])}"
        )
    likelihood, aic, bic = (formatted(table, name)[0] for name in ("log_likelihood", "aic", "bic"))
    restricted = "Restricted log" if summary["method"] == "reml" else "Log"
    return [*map(Text, lines), Text(f"{restricted}-likelihood {likelihood}   AIC {aic}   BIC {bic}")]
