"""Options that say how to search among a model's terms."""

from typing import Any

import click

from lmcli import limits
from lmcli.cli.command import Several
from lmcli.cli.options.common import Share, bundle, column_option, typed
from lmcli.errors import UsageError
from lmcli.formula.spec import SearchSpec


def _search(values: dict[str, Any]) -> SearchSpec:
    search = SearchSpec(*(values.pop(name) for name in ("search", "criterion", "enter", "remove", "cv", "seed")))
    for name, needless_in in (("enter", "backward"), ("remove", "forward")):
        if typed(name) and search.criterion != "f":
            raise UsageError(f"--{name} belongs to a search by F tests", "Leave it out, or use --criterion f")
        if typed(name) and search.method == needless_in:
            raise UsageError(f"--{name} has no part in a {needless_in} search", "Leave it out")
    if typed("seed") and not search.folds:
        raise UsageError("--seed belongs to cross-validation", "Leave it out, or add --cv 10")
    if search.criterion == "f" and search.method == "exhaustive":
        raise UsageError("F tests cannot rank models that are not nested", "Use --criterion aic, aicc or bic")
    if search.criterion == "f" and search.method == "stepwise" and search.enter > search.remove:
        raise UsageError("--enter is above --remove, so a term could enter and leave for ever", "Raise --remove")
    return search


search_options = bundle(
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
        "--enter", type=Share(), default=0.05, metavar="P", help="For f: add a term below this p, if not 0.05."
    ),
    click.option(
        "--remove", type=Share(), default=0.10, metavar="P", help="For f: drop a term above this p, if not 0.10."
    ),
    column_option("--keep", cls=Several, metavar="TERM...", help="Terms that every model holds."),
    click.option(
        "--cv",
        type=click.IntRange(2, limits.FOLDS),
        metavar="K",
        help="Repeat the search in K folds, for an honest error.",
    ),
    click.option("--seed", type=click.IntRange(0, 2**31), default=1, metavar="N", help="Seed for the folds, if not 1."),
)
