"""What is said of a fit as a whole: its summary table, the heading above a report and the statistics below it."""

from lmcli.errors import counted, listed
from lmcli.estimators.covariance import Sandwich
from lmcli.estimators.model import FittedModel, HasLikelihood, HasSumsOfSquares, HasVariances
from lmcli.formula.spec import Roles
from lmcli.inference.wald import Test
from lmcli.report.absorbed import absorbed_fields, how_absorbed
from lmcli.report.f_tests import test_fields
from lmcli.report.model import Paragraph, Table, Text, Value
from lmcli.report.numbers import formatted, p_value, r_squared, significant, two_decimals
from lmcli.report.variances import spread_line, variance_fields, variance_heading


def squares_fields(model: FittedModel) -> dict[str, float | None]:
    if not isinstance(model, HasSumsOfSquares):
        return dict.fromkeys(("rss", "r_squared", "adj_r_squared"))
    squares = model.squares
    return {"rss": squares.residual, "r_squared": squares.r_squared, "adj_r_squared": squares.adj_r_squared}


def _likelihood_fields(model: FittedModel) -> dict[str, float | None]:
    if not isinstance(model, HasLikelihood):
        return dict.fromkeys(("log_likelihood", "aic", "bic"))
    likelihood = model.likelihood
    return {"log_likelihood": likelihood.log, "aic": likelihood.criterion("aic"), "bic": likelihood.criterion("bic")}


def residual_df(model: FittedModel) -> int | None:
    return None if isinstance(model, HasVariances) else model.solution.df_residual


def summary_table(model: FittedModel, overall: Test) -> Table:
    solution, squares = model.solution, squares_fields(model)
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
        **_likelihood_fields(model),
        n_clusters=_clusters(model),
        method=model.method,
        errors=model.covariance.label,
        n_excluded=solution.sums.dropped.excluded,
        omitted_lines=solution.sums.dropped.omitted_lines,
        **variance_fields(model),
        **absorbed_fields(model),
    )


def with_fields(summary: Table, **more: Value) -> Table:
    """A command's own fields follow `errors`, where programs that read CSV by position find them."""
    fields, at = list(summary.fields.items()), summary.columns.index("errors") + 1
    return Table.record(**dict(fields[:at]), **more, **dict(fields[at:]))


def _clusters(model: FittedModel) -> int | None:
    return model.covariance.clusters if isinstance(model.covariance, Sandwich) else None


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


def goodness_of_fit(model: FittedModel, table: Table) -> Paragraph:
    """From the model's summary table."""
    summary = table.fields
    uncentred = "" if summary["centred"] else " (uncentred)"
    lines = [spread_line(table) if isinstance(model, HasVariances) else _squares_line(table, uncentred)]
    if summary["f"] is not None:
        lines.append(
            f"F {two_decimals(summary['f'])} on {summary['f_df1']:,} and {significant(summary['f_df2'])} df"
            f"{uncentred}   p {p_value(summary['f_p_value'])}"
        )
    if isinstance(model, HasLikelihood):
        likelihood, aic, bic = (formatted(table, name)[0] for name in ("log_likelihood", "aic", "bic"))
        restricted = "Restricted log" if model.method == "reml" else "Log"
        lines.append(f"{restricted}-likelihood {likelihood}   AIC {aic}   BIC {bic}")
    return list(map(Text, lines))


def _squares_line(table: Table, uncentred: str) -> str:
    summary = table.fields
    within = f"   within R² {r_squared(summary['r_squared_within'])}" * (summary["n_singletons"] is not None)
    return (
        f"σ {significant(summary['sigma'])} on {significant(summary['df_residual'])} df   "
        f"R² {r_squared(summary['r_squared'])}{uncentred}   adjusted R² {r_squared(summary['adj_r_squared'])}{within}"
    )
