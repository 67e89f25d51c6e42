"""Shell completion of column names, from the header of the file on the command line."""

from pathlib import Path

import click

from lmcli.data.source import Source
from lmcli.errors import LmcliError


def column_names(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[str]:
    words = ctx.meta.get("words", [])
    # Reading a pipe here would use it up.
    paths = [
        word for word in words if len(word) < 4096 and Path(word).is_file() and not word.endswith(".json")
    ]
    if not paths:
        return []
    from lmcli.data.dataset import Dataset

    given = {name: ctx.params.get(name) for name in ("delimiter", "encoding")}
    source = Source((paths[0],), **given, skip=ctx.params.get("skip") or 0)  # type: ignore[arg-type]
    try:
        names = Dataset(source, ()).header.named_columns().values()
    except LmcliError:
        return []
    return [name for name in names if name.startswith(incomplete) and name.isprintable()]
