"""Options that ask for marginal means, and say how to compare them."""

from typing import Any

import click

from lmcli.cli.command import Several
from lmcli.cli.options.common import bundle, column_option
from lmcli.errors import UsageError, quoted
from lmcli.formula.means_spec import ADJUSTMENTS, MeansSpec


def _means(values: dict[str, Any]) -> MeansSpec:
    text, at, against, adjust = (values.pop(name) for name in ("means", "at", "against", "adjust"))
    for each in (each for each in at if "=" not in each):
        raise UsageError(f"--at: {quoted(each)} has no value", "Write it as COLUMN=VALUE")
    if against is not None and adjust == "tukey":
        raise UsageError("Tukey's method is for all pairs, and --against gives only some", "Leave out one of them")
    return MeansSpec(text, tuple(each.partition("=")[::2] for each in at), against, adjust)


means_options = bundle(
    "means",
    _means,
    column_option(
        "--means", metavar="FACTORS", help="Means and pairs: of a, of the cells a:b, or of a within b, written 'a | b'."
    ),
    column_option("--at", cls=Several, metavar="COLUMN=VALUE", help="Take the means there, not at the column's mean."),
    click.option("--against", metavar="LEVEL", help="Compare only with this level, by Dunnett's method."),
    click.option(
        "--adjust",
        type=click.Choice(ADJUSTMENTS, case_sensitive=False),
        metavar="METHOD",
        help=f"Adjust the pairs by one of {', '.join(ADJUSTMENTS)}.",
    ),
)
