"""lmcli man and lmcli completion"""

import os
import shutil

import click
from click.shell_completion import get_completion_class

from lmcli.cli.command import Command
from lmcli.errors import OutputError

_COMMANDS = ("fit", "compare", "anova", "select", "diagnose", "predict", "table", "man", "completion")
_TOPICS = "formula rows mixed panels results diagnostics statistics input formats output automation model"


@click.command(
    cls=Command,
    help=f"Show a manual page.\n\nPAGE is a command, or one of these topics: {_TOPICS.replace(' ', ', ')}.",
    examples=("lmcli man formula", "lmcli man fit"),
)
@click.argument("topic", type=click.Choice([*_COMMANDS, *_TOPICS.split()]), required=False, metavar="[PAGE]")
def man(topic: str | None) -> None:
    from importlib.metadata import files

    name = f"lmcli-{topic}" if topic else "lmcli"
    pages = [str(file.locate()) for file in files("lmcli") or () if "man" in file.parts and file.stem == name]
    if not pages:
        raise OutputError("the manual pages are not installed", "Install lmcli again with pip, or see --help")
    if not shutil.which("man"):
        raise OutputError(f"there is no man program to show {os.path.realpath(pages[0])}", "Install one, or see --help")
    os.execvp("man", ["man", os.path.realpath(pages[0])])


@click.command(cls=Command, examples=('eval "$(lmcli completion bash)"', "lmcli completion fish > lmcli.fish"))
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print a script that completes options and column names."""
    script = get_completion_class(shell)
    assert script is not None
    click.echo(script(click.get_current_context().find_root().command, {}, "lmcli", "_LMCLI_COMPLETE").source())
