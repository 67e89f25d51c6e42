"""Options that say how to read the data."""

import codecs
import sys
from typing import Any

import click

from lmcli.cli.command import Several
from lmcli.cli.completion import data_or_more_values
from lmcli.cli.options.common import Decorator, bundle
from lmcli.cli.progress import ProgressBar
from lmcli.data.cells.date_formats import pattern_of
from lmcli.data.omitted import line_ranges
from lmcli.data.source import ALIGNED, STANDARD_INPUT, Source, Spelling, missing_spellings
from lmcli.errors import UsageError


def _delimiter(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    value = {"tab": "\t", "\\t": "\t", "space": " "}.get(value or "", value)
    if (
        value is not None
        and value != ALIGNED
        and (len(value) != 1 or not value.isascii() or value in '"\r\n' or value.isalnum())
    ):
        raise click.BadParameter("give one sign, such as ';', or the word tab, space or aligned.")
    return value


def _encoding(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    try:
        return value and "".encode(value).decode(value) + codecs.lookup(value).name
    except (LookupError, ValueError):
        raise click.BadParameter(f"{value!r} is not a known encoding. Common ones are cp1252 and utf-16.") from None


def _date_format(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    try:
        return value if value is None or pattern_of(value) else None
    except ValueError as error:
        raise click.BadParameter(f"{error}.") from None


def _source(values: dict[str, Any]) -> Source:
    paths, thousands, decimal = values.pop("data"), values.pop("thousands"), values.pop("decimal")
    thousands = " " if thousands == "space" else thousands
    reads_input = not paths or STANDARD_INPUT in paths
    if reads_input and (sys.stdin is None or (not paths and sys.stdin.isatty())):
        raise UsageError("no data was given", "Name a file, or pipe one in")
    if paths.count(STANDARD_INPUT) > 1:
        raise UsageError("standard input is named twice", "Give - once")
    if thousands and thousands == decimal:
        raise UsageError("--decimal and --thousands are the same mark", "Give each its own")
    decimal = decimal or {".": ",", ",": "."}.get(thousands)
    bar = click.get_current_context().with_resource(ProgressBar())
    paths = paths or (STANDARD_INPUT,)
    return Source(
        paths,
        omitted=line_ranges(values.pop("omit_lines"), paths),
        spelling=Spelling(decimal, thousands, missing_spellings(values.pop("na"))),
        header=not values.pop("no_header"),
        scheduler=values.pop("scheduler", None),
        keep_totals=values.pop("keep_totals", False),
        progress=bar.update,
        on_open=values["output"].protect_data,
        **{name: values.pop(name) for name in ("delimiter", "encoding", "date_format", "sheet", "skip", "jobs")},
    )


def source_options(fits: bool = True) -> Decorator:
    keep_totals = click.option("--keep-totals", is_flag=True, help="Rows that look like totals are observations.")
    scheduler = click.option("--scheduler", metavar="ADDRESS", help="Work on the Dask cluster at this address.")
    return bundle(
        "source",
        _source,
        click.argument("data", nargs=-1, shell_complete=data_or_more_values),
        click.option("--sheet", metavar="NAME|N", help="A workbook's sheet, if several hold the columns."),
        click.option("--delimiter", metavar="SIGN", callback=_delimiter, help="Field separator, if not the one found."),
        click.option("--decimal", type=click.Choice([".", ","]), help="Decimal mark, if not the one found."),
        click.option(
            "--thousands",
            type=click.Choice([",", ".", "'", " ", "space", "_"]),
            metavar="MARK",
            help="Grouping mark in numbers: , . ' _ or the word space.",
        ),
        click.option(
            "--date-format", metavar="FORMAT", callback=_date_format, help="How dates are written, such as %d/%m/%Y."
        ),
        click.option("--encoding", metavar="NAME", callback=_encoding, help="Text encoding, if not UTF-8."),
        click.option("--skip", type=click.IntRange(0), default=0, metavar="N", help="Lines to pass over at the top."),
        click.option("--omit-lines", cls=Several, metavar="RANGE...", help="Lines to leave out: 2, 5-9 or 1100-."),
        click.option("--no-header", is_flag=True, help="There is no header: columns are V1, V2, ..."),
        click.option("--na", cls=Several, metavar="TEXT...", help="What means missing, beside NA, NaN, null, ..."),
        click.option("--jobs", type=click.IntRange(1, 1024), metavar="N", help="Threads, if not one for each core."),
        *[keep_totals, scheduler] * fits,
    )
