"""The entry point: the one place where errors and signals become exit statuses."""

import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

import click

from lmcli import __version__
from lmcli.cli import commands
from lmcli.cli.command import write_examples
from lmcli.cli.files import Files
from lmcli.cli.output import tell
from lmcli.cli.progress import ProgressBar
from lmcli.errors import LmcliError, UsageError

_BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class _Group(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        write_examples(formatter, (line for command in commands.ALL for line in command.first_example))


@click.group(cls=_Group, commands=commands.ALL, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="lmcli", message="%(prog)s %(version)s")
def lmcli() -> None:
    """Linear models from the command line."""


def _usage_message(error: click.UsageError) -> str:
    """click would take another command's option for a misspelling."""
    if isinstance(error, click.NoSuchOption) and error.ctx:
        owners = [str(each.name) for each in commands.ALL if any(error.option_name in p.opts for p in each.params)]
        if owners:
            return f"{error.option_name} is an option of {', '.join(owners)}, and not of {error.ctx.info_name}"
    return error.format_message()


def run(arguments: Sequence[str]) -> int:
    try:
        return lmcli.main(arguments, "lmcli", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.UsageError as error:
        tell("error", _usage_message(error), f"See {error.ctx.command_path if error.ctx else 'lmcli'} --help")
        return error.exit_code
    except LmcliError as error:
        tell("error", error.message, error.hint)
        return 2 if isinstance(error, UsageError) else 1
    except MemoryError:
        tell("error", "out of memory", "Use fewer --jobs, or a model with fewer columns or groups")
    except OSError as error:
        tell("error", str(error))
    return 1


def _stop(number: int, frame: object) -> None:
    """Tidies up on the spot: a library that is loading would swallow an exception, or print it."""
    signal.signal(number, signal.SIG_DFL)
    try:
        Files.discard()
        ProgressBar.clear()
    finally:
        signal.raise_signal(number)


def main() -> NoReturn:
    # Threads work on whole blocks. One BLAS thread in each is faster, and gives the same bits on any machine size.
    os.environ.update(dict.fromkeys(_BLAS_THREADS, "1"))
    # Freeing a large buffer teaches glibc to keep memory between blocks, and not to fault it in afresh.
    bytes(30 * 2**20)
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), _stop)
    status = run(sys.argv[1:])
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    # All is written. Tearing down the libraries would only cost time.
    os._exit(status)
