"""Options that say what to write, and where."""

import re
from difflib import get_close_matches
from fractions import Fraction
from pathlib import Path
from typing import Any, get_args

import click

from lmcli.cli.command import Several
from lmcli.cli.gates import Gates
from lmcli.cli.options.common import FILE, Decorator, Share, bundle, given, together
from lmcli.cli.output import Output
from lmcli.cli.overwriting import check_is_model
from lmcli.data.source import STANDARD_INPUT
from lmcli.errors import UsageError, quoted
from lmcli.warning_codes import WarningCode

_CODES = get_args(WarningCode)
FORMATS = ("table", "json", "csv", "tsv", "markdown", "latex")
level_option = click.option(
    "--level", type=Share(), default=0.95, show_default=True, metavar="SHARE", help="Confidence level."
)
save_option = click.option("--save", type=FILE, metavar="FILE", help="Save the model for predict and table.")


def figure_format(path: str) -> str:
    return Path(path).suffix[1:].lower()


def plot_option(subject: str) -> Decorator:
    def checked(ctx: click.Context, param: click.Parameter, path: str | None) -> str | None:
        if path is not None and figure_format(path) not in ("png", "svg", "pdf"):
            raise click.BadParameter("the name must end in .png, .svg or .pdf.")
        return path

    return click.option(
        "--plot", type=FILE, metavar="FILE", callback=checked, help=f"Draw {subject} as .png, .svg or .pdf."
    )


def _known_codes(ctx: click.Context, param: click.Parameter, codes: tuple[str, ...]) -> tuple[str, ...]:
    for code in (code for code in codes if code not in _CODES and not ctx.resilient_parsing):
        near = get_close_matches(code, _CODES)
        hint = f"Did you mean {' or '.join(near)}?" if near else f"The codes are {', '.join(_CODES)}"
        raise UsageError(f"--allow: no warning has the code {quoted(code)}", hint)
    return codes


def _share_of_rows(text: str) -> Fraction:
    """A bare 1 could be 1% or all, and so is refused."""
    if match := re.fullmatch(r"(\d{1,9}(?:\.\d{0,20})?|\.\d{1,20}) ?(%?)", text):
        share = Fraction(match[1]) / (100 if match[2] else 1)
        if share < 1 or (share == 1 and match[2]):
            return share
    raise click.BadParameter("write a share of the rows, such as 5% or 0.05.")


_gate_options = together(
    click.option("--strict", is_flag=True, help="Exit with 3, and replace no model or predictions, on any warning."),
    click.option(
        "--allow",
        cls=Several,
        metavar="CODE...",
        callback=_known_codes,
        shell_complete=lambda ctx, param, typed: [code for code in _CODES if code.startswith(typed)],
        help="Warnings that neither print nor trip --strict.",
    ),
    click.option(
        "--max-dropped",
        type=_share_of_rows,
        metavar="SHARE",
        help="Accept dropped rows up to a share such as 5%, and exit with 3 beyond it.",
    ),
)


def output_options(
    tables: str, default: str = "table", formats: tuple[str, ...] = FORMATS, gates: bool = True
) -> Decorator:
    def build(values: dict[str, Any]) -> Output:
        format, table, path = (values.pop(name, None) for name in ("format", "table", "path"))
        chosen = Gates(*map(values.pop, ("strict", "allow", "max_dropped"))) if gates else Gates()
        output = Output(format, table, path, chosen, is_report=bool(tables))
        inputs = [*(given("model_files") or given("data") or [STANDARD_INPUT]), *filter(None, [given("model_file")])]
        others = [given(name) for name in ("save", "plot", "report", "rows")]
        output.files.check([output.path, *others], inputs)
        if given("save") in output.files.replaced:
            check_is_model(given("save"))
        return click.get_current_context().with_resource(output)

    names = tables.split()
    table = click.option(
        "--table", type=click.Choice(names), metavar="NAME", help=f"Give one table: {', '.join(names)}."
    )
    return bundle(
        "output",
        build,
        click.option(
            "--format",
            type=click.Choice(formats),
            default=default,
            metavar="FORMAT",
            help=f"One of {', '.join(formats)}. The default is {default}.",
        ),
        *[table] * bool(names),
        click.option(
            "-o", "--output", "path", type=FILE, metavar="FILE", help="Write to this file, whole or not at all."
        ),
        *[_gate_options] * gates,
    )
