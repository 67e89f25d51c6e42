"""Shell completion of column names, from the header of the file on the command line."""

import os

import click
from click.shell_completion import CompletionItem

from lmcli.data.source import Source
from lmcli.errors import LmcliError


def data_or_more_values(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
    """After `-x a`, click expects a file, where the user means another term."""
    option = ctx.meta.get("open option")
    return (option and option.shell_complete(ctx, incomplete)) or [CompletionItem(incomplete, type="file")]


def column_names(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[str]:
    words = list(map(os.path.expanduser, ctx.meta.get("words", [])))
    # Reading a pipe here would use it up.
    paths = [word for word in words if os.path.isfile(word) and not word.endswith(".json")]
    if not paths:
        return []
    from lmcli.data.dataset import Dataset

    source = Source(
        (paths[0],), ctx.params.get("delimiter"), encoding=ctx.params.get("encoding"), skip=ctx.params.get("skip") or 0
    )
    try:
        names = Dataset(source, ()).header.named_columns().values()
    except LmcliError:
        return []
    return [name for name in names if name.startswith(incomplete) and name.isprintable()]
