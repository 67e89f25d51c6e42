"""What the groups of options are made with."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from lmcli.cli.completion import column_names

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
FILE = click.Path(dir_okay=False, allow_dash=True, readable=False)


def bundle(name: str, build: Callable[[dict[str, Any]], Any], *options: Decorator) -> Decorator:
    """`build` takes the options' values out of a command's arguments."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(command)
        def bundled(**values: Any) -> Any:
            values[name] = build(values)
            return command(**values)

        return together(*options)(bundled)

    return decorate


def together(*options: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            option(command)
        return command

    return decorate


def given(name: str) -> Any:
    """An option's value, even if another bundle has taken it."""
    return click.get_current_context().params.get(name)


def typed(name: str) -> bool:
    """Whether an option that takes a value is on the command line, and not just at its default."""
    return name in click.get_current_context().meta["order"]


def column_option(*flags: str, metavar: str = "COLUMN", **settings: Any) -> Decorator:
    return click.option(*flags, metavar=metavar, shell_complete=column_names, **settings)


class Share(click.FloatRange):
    """Strictly between 0 and 1."""

    def __init__(self) -> None:
        super().__init__(0, 1, min_open=True, max_open=True)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        share = super().convert(value, param, ctx)
        return share if share == share else self.fail("nan is not in the range 0<x<1.", param, ctx)
