"""Options that define a model and its errors."""

import csv
from typing import Any

import click
from msgspec.structs import replace

from lmcli import limits
from lmcli.cli.command import JOINER, Several
from lmcli.cli.options.common import Decorator, bundle, column_option, together
from lmcli.errors import UsageError
from lmcli.formula.spec import CovarianceSpec, ModelSpec, ModelText, Roles


def _references(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    if not ctx.resilient_parsing and not all("=" in text for text in texts):
        raise click.BadParameter("write it as COLUMN=LEVEL.")
    references = tuple(text.partition("=")[::2] for text in texts)
    if not ctx.resilient_parsing and len(dict(references)) < len(set(references)):
        raise click.BadParameter("a column is given two reference levels.")
    return references


def _levels(
    ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]
) -> tuple[tuple[str, tuple[str, ...]], ...]:
    if ctx.resilient_parsing:
        return ()
    try:
        pairs = (text.partition("=")[::2] for text in texts)
        orders = {name: tuple(next(csv.reader([levels], skipinitialspace=True), ())) for name, levels in pairs}
    except csv.Error:
        orders = {}
    if len(orders) < len(texts) or not all(orders.values()):
        raise click.BadParameter("write it as COLUMN=A,B,C, once for a column.")
    return tuple(orders.items())


def _models(values: dict[str, Any]) -> tuple[ModelText, ...]:
    response, formulas, terms = values.pop("response"), list(values.pop("formulas")), values.pop("terms", ())
    if "models" not in values:
        if len(formulas) + (response is not None) != 1 or (formulas and terms):
            raise UsageError("give one model", "Write -y COLUMN -x TERM..., or -f 'y ~ a + b'")
        return (ModelText(formulas[0]) if formulas else ModelText(None, response, terms),)
    models = list(values.pop("models"))
    if len(models) + len(formulas) < 2 or bool(models) != (response is not None):
        raise UsageError("give two or more models", "Write -y COLUMN -m TERM... -m TERM..., or -f FORMULA -f FORMULA")
    return tuple(
        ModelText(formulas.pop(0))
        if name == "formulas"
        else ModelText(None, response, tuple(models.pop(0).split(JOINER)))
        for name in click.get_current_context().meta["order"]
        if name in ("formulas", "models")
    )


def _model(values: dict[str, Any]) -> ModelSpec:
    names = ("offset", "weights", "by", "factors", "texts", "references", "levels", "where", "time", "unit")
    columns = {name: values.pop(name) for name in names}
    roles = Roles(**columns, clusters=tuple((text,) for text in values.pop("cluster", ())), id=values.pop("id", None))
    covariance, method = _covariance(values, bool(roles.clusters)), values.pop("method", None)
    spec = ModelSpec(_models(values), not values.pop("no_intercept"), roles, covariance, method, values.pop("keep", ()))
    spec = replace(spec, absorb=values.pop("absorb"), iv=values.pop("iv"))
    variances = {name: values.pop(name) for name in ("random", "variance", "correlation") if name in values}
    if variances.get("correlation") in ("exchangeable", "unstructured") and not roles.unit:
        raise UsageError(f"--correlation {variances['correlation']} is among the rows of a unit", "Add --unit COLUMN")
    if variances.get("correlation") == "unstructured" and not roles.time:
        raise UsageError("--correlation unstructured is among the times", "Add --time COLUMN")
    return replace(spec, **variances, command=str(click.get_current_context().command.name))


def model_options(several: bool = False, absorb: bool = True, iv: bool = False) -> Decorator:
    """A command that cannot use --absorb or --iv hides it, and takes it only to say what to run in its place."""
    terms = column_option("-x", "terms", cls=Several, metavar="TERM...", help="Terms. By default, all other columns.")
    models = column_option(
        "-m", "models", cls=Several, joined=True, metavar="TERM...", help="One model's terms; 1 is the mean alone."
    )
    return bundle(
        "model",
        _model,
        column_option("-y", "response", help="The response: a column, arithmetic or a condition."),
        models if several else terms,
        click.option(
            "-f", "--formula", "formulas", multiple=True, metavar="FORMULA", help="A whole model, such as 'y ~ a*g'."
        ),
        click.option("--no-intercept", is_flag=True, help="Leave out the intercept."),
        column_option("--offset", help="A column, or arithmetic, whose coefficient is fixed at 1."),
        column_option("--weights", help="Precision weights: a column, or arithmetic such as '1/x^2'."),
        column_option("--factor", "factors", cls=Several, metavar="COLUMN...", help="Columns to treat as factors."),
        column_option("--text", "texts", cls=Several, metavar="COLUMN...", help="Factors to read exactly as typed."),
        column_option(
            "--ref",
            "references",
            cls=Several,
            metavar="COLUMN=LEVEL",
            callback=_references,
            help="A factor's reference level.",
        ),
        column_option(
            "--levels", cls=Several, metavar="COLUMN=A,B,C", callback=_levels, help="A factor's levels, in order."
        ),
        column_option(
            "--absorb",
            cls=Several,
            metavar="TERM...",
            help="Fixed effects to take out, such as firm or firm:year.",
            hidden=not absorb,
        ),
        column_option(
            "--iv", metavar="FORMULA", help="Terms and their instruments, such as 'price ~ tax'.", hidden=not iv
        ),
        column_option("--by", cls=Several, metavar="COLUMN...", help="Analyse each group of rows on its own."),
        column_option("--where", metavar="CONDITION", help="Use only the rows where this holds, such as 'age >= 18'."),
        column_option("--time", help="The column that orders rows in time, if not the file's order."),
        column_option("--unit", help="The column of subjects, firms or other units that are followed over time."),
    )


def _covariance(values: dict[str, Any], cluster: bool) -> CovarianceSpec:
    kind, lags = values.pop("se"), values.pop("lags")
    if cluster and kind:
        raise UsageError("--cluster and --se each choose the standard errors", "Give one of them")
    if lags is not None and kind != "hac":
        raise UsageError("--lags belongs to Newey-West errors", "Add --se hac")
    return CovarianceSpec("cluster" if cluster else kind or "classical", lags)


error_options = together(
    click.option(
        "--se",
        type=click.Choice(["classical", "hc0", "hc1", "hc2", "hc3", "hac"], case_sensitive=False),
        metavar="KIND",
        help="Standard errors: classical, hc0, hc1, hc2, hc3 or hac.",
    ),
    column_option(
        "--cluster", cls=Several, metavar="COLUMN...", help="Cluster the standard errors, in up to three ways."
    ),
    click.option(
        "--lags", type=click.IntRange(0, limits.LAGS), metavar="N", help="Lags for hac, if not 4(n/100)^(2/9)."
    ),
)


def _variance_options(hidden: bool) -> Decorator:
    random = "Random intercepts, as (1 | GROUPING) gives."
    variance = "Unequal error SDs: one for each level of a factor, or a power of a numeric column or of 'fitted'."
    return together(
        column_option("--random", cls=Several, metavar="GROUPING...", help=random, hidden=hidden),
        column_option("--variance", help=variance, hidden=hidden),
        click.option(
            "--correlation",
            type=click.Choice(["ar1", "exchangeable", "unstructured"], case_sensitive=False),
            metavar="KIND",
            help="How a unit's errors correlate: ar1, exchangeable or unstructured.",
            hidden=hidden,
        ),
    )


variance_options = _variance_options(hidden=False)
# For a command that takes them only to say what to run in its place.
refused_variance_options = _variance_options(hidden=True)
method_option = click.option(
    "--method",
    type=click.Choice(["ols", "ml", "reml"], case_sensitive=False),
    help="How variances are estimated. The default is ols, or reml for mixed models and GLS.",
)
