"""Options that say what to write, and where."""

from typing import Any

import click

from lmcli.cli.options.common import FILE, Decorator, Share, bundle, given
from lmcli.cli.output import Output
from lmcli.cli.overwriting import check_is_model
from lmcli.data.source import STANDARD_INPUT

FORMATS = ("table", "json", "csv", "tsv", "markdown", "latex")
level_option = click.option(
    "--level", type=Share(), default=0.95, show_default=True, metavar="SHARE", help="Confidence level."
)
save_option = click.option("--save", type=FILE, metavar="FILE", help="Save the model for lmcli predict.")


def output_options(tables: str, default: str = "table") -> Decorator:
    def build(values: dict[str, Any]) -> Output:
        format, table, path, strict = (values.pop(name, None) for name in ("format", "table", "path", "strict"))
        output = Output(format, table, path, strict, is_report=bool(tables))
        inputs = [*(given("data") or [STANDARD_INPUT]), *filter(None, [given("model_file")])]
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
            type=click.Choice(FORMATS),
            default=default,
            metavar="FORMAT",
            help=f"One of {', '.join(FORMATS)}. The default is {default}.",
        ),
        *[table] * bool(names),
        click.option(
            "-o", "--output", "path", type=FILE, metavar="FILE", help="Write to this file, whole or not at all."
        ),
        click.option(
            "--strict", is_flag=True, help="Exit with 3, and replace no model or predictions, on any warning."
        ),
    )
