"""The options that commands share. Each decorator hands its command one object in place of many values."""

import codecs
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from lmcli import limits
from lmcli.cli.command import JOINER, Several
from lmcli.cli.completion import column_names
from lmcli.cli.output import Output
from lmcli.cli.progress import ProgressBar
from lmcli.data.source import DEFAULT_MISSING, STANDARD_INPUT, Source, Spelling
from lmcli.errors import UsageError
from lmcli.formula.spec import ErrorSpec, ModelSpec, ModelText, Roles, SearchSpec

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
FORMATS = ("table", "json", "csv", "tsv", "markdown", "latex")
FILE = click.Path(dir_okay=False, allow_dash=True, readable=False)


def _bundle(name: str, build: Callable[[dict[str, Any]], Any], *options: Decorator) -> Decorator:
    """`build` takes the options' values out of a command's arguments."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(command)
        def bundled(**values: Any) -> Any:
            values[name] = build(values)
            return command(**values)

        for option in reversed(options):
            option(bundled)
        return bundled

    return decorate


def _given(name: str) -> Any:
    """An option's value, even if another bundle has taken it."""
    return click.get_current_context().params.get(name)


def column_option(*flags: str, metavar: str = "COLUMN", **settings: Any) -> Decorator:
    return click.option(*flags, metavar=metavar, shell_complete=column_names, **settings)


class Share(click.FloatRange):
    """Strictly between 0 and 1."""

    def __init__(self) -> None:
        super().__init__(0, 1, min_open=True, max_open=True)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        share = super().convert(value, param, ctx)
        return share if share == share else self.fail("nan is not in the range 0<x<1.", param, ctx)


def _delimiter(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    value = {"tab": "\t", "\\t": "\t", "space": " "}.get(value or "", value)
    if value is not None and (len(value) != 1 or not value.isascii() or value in '"\r\n' or value.isalnum()):
        raise click.BadParameter("give one sign, such as ';', or the word tab or space.")
    return value


def _encoding(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    try:
        return value and "".encode(value).decode(value) + codecs.lookup(value).name
    except (LookupError, ValueError):
        raise click.BadParameter(
            f"{value!r} is not a known encoding. Common ones are cp1252 and utf-16."
        ) from None


def _source(values: dict[str, Any]) -> Source:
    paths, thousands, decimal = values.pop("data"), values.pop("thousands"), values.pop("decimal")
    reads_input = not paths or STANDARD_INPUT in paths
    if reads_input and (sys.stdin is None or (not paths and sys.stdin.isatty())):
        raise UsageError("no data was given", "Name a file, or pipe one in")
    if paths.count(STANDARD_INPUT) > 1:
        raise UsageError("standard input is named twice", "Give - once")
    if thousands and thousands == decimal:
        raise UsageError("--decimal and --thousands are the same mark", "Give each its own")
    decimal = decimal or {".": ",", ",": "."}.get(thousands)
    bar = click.get_current_context().with_resource(ProgressBar())
    return Source(
        paths or (STANDARD_INPUT,),
        spelling=Spelling(
            decimal, thousands, tuple(text.strip() for text in values.pop("na")) or DEFAULT_MISSING
        ),
        header=not values.pop("no_header"),
        scheduler=values.pop("scheduler", None),
        progress=bar.update,
        **{name: values.pop(name) for name in ("delimiter", "encoding", "skip", "jobs")},
    )


def source_options(cluster: bool = True) -> Decorator:
    scheduler = click.option(
        "--scheduler", metavar="ADDRESS", help="Work on the Dask cluster at this address."
    )
    return _bundle(
        "source",
        _source,
        click.argument("data", nargs=-1, type=click.Path(allow_dash=True, readable=False)),
        click.option(
            "--delimiter", metavar="SIGN", callback=_delimiter, help="Field separator, if not the one found."
        ),
        click.option("--decimal", type=click.Choice([".", ","]), help="Decimal mark, if not the one found."),
        click.option(
            "--thousands",
            type=click.Choice([",", ".", "'", " ", "_"]),
            metavar="MARK",
            help="Grouping mark in numbers: comma, dot, apostrophe or space.",
        ),
        click.option("--encoding", metavar="NAME", callback=_encoding, help="Text encoding, if not UTF-8."),
        click.option(
            "--skip", type=click.IntRange(0), default=0, metavar="N", help="Lines to pass over at the top."
        ),
        click.option("--no-header", is_flag=True, help="There is no header: columns are V1, V2, ..."),
        click.option(
            "--na", cls=Several, metavar="TEXT...", help="What means missing, in place of NA, NaN, null, ..."
        ),
        click.option(
            "--jobs", type=click.IntRange(1, 1024), metavar="N", help="Threads, if not one for each core."
        ),
        *[scheduler] * cluster,
    )


def _references(
    ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]
) -> tuple[tuple[str, str], ...]:
    if not ctx.resilient_parsing and not all("=" in text for text in texts):
        raise click.BadParameter("write it as COLUMN=LEVEL.")
    return tuple(text.partition("=")[::2] for text in texts)


def _models(values: dict[str, Any]) -> tuple[ModelText, ...]:
    response, formulas, terms = values.pop("response"), list(values.pop("formulas")), values.pop("terms", ())
    if "models" not in values:
        if len(formulas) + (response is not None) != 1 or (formulas and terms):
            raise UsageError("give one model", "Write -y COLUMN -x TERM..., or -f 'y ~ a + b'")
        return (ModelText(formulas[0]) if formulas else ModelText(None, response, terms),)
    models = list(values.pop("models"))
    if len(models) + len(formulas) < 2 or bool(models) != (response is not None):
        raise UsageError(
            "give two or more models", "Write -y COLUMN -m TERM... -m TERM..., or -f FORMULA -f FORMULA"
        )
    return tuple(
        ModelText(formulas.pop(0))
        if name == "formulas"
        else ModelText(None, response, tuple(models.pop(0).split(JOINER)))
        for name in click.get_current_context().meta["order"]
        if name in ("formulas", "models")
    )


def _model(values: dict[str, Any]) -> ModelSpec:
    given = {name: values.pop(name) for name in ("offset", "weights", "by", "factors", "references")}
    roles = Roles(**given, cluster=values.pop("cluster", None), id=values.pop("id", None))
    return ModelSpec(_models(values), not values.pop("no_intercept"), roles)


def model_options(several: bool = False) -> Decorator:
    terms = column_option(
        "-x", "terms", cls=Several, metavar="TERM...", help="Terms. By default, all other columns."
    )
    models = column_option(
        "-m",
        "models",
        cls=Several,
        joined=True,
        metavar="TERM...",
        help="One model's terms; 1 is the mean alone.",
    )
    return _bundle(
        "model",
        _model,
        column_option("-y", "response", help="The response, or a function of it."),
        models if several else terms,
        click.option(
            "-f",
            "--formula",
            "formulas",
            multiple=True,
            metavar="FORMULA",
            help="A whole model, such as 'y ~ a*g'.",
        ),
        click.option("--no-intercept", is_flag=True, help="Leave out the intercept."),
        column_option("--offset", help="A column whose coefficient is fixed at 1."),
        column_option("--weights", help="Precision weights."),
        column_option(
            "--factor", "factors", cls=Several, metavar="COLUMN...", help="Columns to treat as factors."
        ),
        column_option(
            "--ref",
            "references",
            cls=Several,
            metavar="COLUMN=LEVEL",
            callback=_references,
            help="A factor's reference level.",
        ),
        column_option(
            "--by", cls=Several, metavar="COLUMN...", help="Analyse each group of rows on its own."
        ),
    )


def _errors(values: dict[str, Any]) -> ErrorSpec:
    kind, lags, cluster = values.pop("se"), values.pop("lags"), _given("cluster")
    if cluster and kind:
        raise UsageError("--cluster and --se each choose the standard errors", "Give one of them")
    if lags is not None and kind != "hac":
        raise UsageError("--lags belongs to Newey-West errors", "Add --se hac")
    return ErrorSpec("cluster" if cluster else kind or "classical", lags)


error_options = _bundle(
    "errors",
    _errors,
    click.option(
        "--se",
        type=click.Choice(["classical", "hc0", "hc1", "hc2", "hc3", "hac"], case_sensitive=False),
        metavar="KIND",
        help="Standard errors: classical, hc0, hc1, hc2, hc3 or hac.",
    ),
    column_option("--cluster", help="Cluster the standard errors by this column."),
    click.option(
        "--lags",
        type=click.IntRange(0, limits.LAGS),
        metavar="N",
        help="Lags for hac, if not 4(n/100)^(2/9).",
    ),
)


def _search(values: dict[str, Any]) -> SearchSpec:
    search = SearchSpec(
        *(values.pop(name) for name in ("search", "criterion", "enter", "remove", "keep", "cv", "seed"))
    )
    if search.criterion == "f" and search.method == "exhaustive":
        raise UsageError("F tests cannot rank models that are not nested", "Use --criterion aic, aicc or bic")
    if search.criterion == "f" and search.method == "stepwise" and search.enter > search.remove:
        raise UsageError(
            "--enter is above --remove, so a term could enter and leave for ever", "Raise --remove"
        )
    return search


search_options = _bundle(
    "search",
    _search,
    click.option(
        "--search",
        type=click.Choice(["stepwise", "forward", "backward", "exhaustive"]),
        default="stepwise",
        metavar="METHOD",
        help="stepwise (the default), forward, backward or exhaustive.",
    ),
    click.option(
        "--criterion",
        type=click.Choice(["aic", "aicc", "bic", "f"], case_sensitive=False),
        default="aic",
        help="What decides each move, if not aic.",
    ),
    click.option(
        "--enter",
        type=Share(),
        default=0.05,
        metavar="P",
        help="For f: add a term below this p, if not 0.05.",
    ),
    click.option(
        "--remove",
        type=Share(),
        default=0.10,
        metavar="P",
        help="For f: drop a term above this p, if not 0.10.",
    ),
    column_option("--keep", cls=Several, metavar="TERM...", help="Terms that every model holds."),
    click.option(
        "--cv",
        type=click.IntRange(2, limits.FOLDS),
        metavar="K",
        help="Repeat the search in K folds, for an honest error.",
    ),
    click.option(
        "--seed", type=click.IntRange(0, 2**31), default=1, metavar="N", help="Seed for the folds, if not 1."
    ),
)
level_option = click.option(
    "--level", type=Share(), default=0.95, show_default=True, metavar="SHARE", help="Confidence level."
)
save_option = click.option("--save", type=FILE, metavar="FILE", help="Save the model for lmcli predict.")


def output_options(tables: str, default: str = "table") -> Decorator:
    def build(values: dict[str, Any]) -> Output:
        output = Output(
            values.pop("format"), values.pop("table", None), values.pop("path"), values.pop("strict")
        )
        inputs = [*(_given("data") or [STANDARD_INPUT]), *filter(None, [_given("model_file")])]
        others = [_given(name) for name in ("save", "plot", "report", "rows")]
        output.files.check([output.path, *others], inputs)
        return click.get_current_context().with_resource(output)

    names = tables.split()
    table = click.option(
        "--table", type=click.Choice(names), metavar="NAME", help=f"Give one table: {', '.join(names)}."
    )
    return _bundle(
        "output",
        build,
        click.option(
            "--format",
            type=click.Choice(FORMATS),
            default=default,
            metavar="FORMAT",
            help=f"One of {', '.join(FORMATS)}. The default is {default}.",
        ),
        *[table] * bool(names),
        click.option(
            "-o",
            "--output",
            "path",
            type=FILE,
            metavar="FILE",
            help="Write to this file, whole or not at all.",
        ),
        click.option("--strict", is_flag=True, help="Exit with 3, and save no model, on any warning."),
    )
