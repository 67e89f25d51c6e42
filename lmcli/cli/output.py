"""Where a command's results and warnings go, and the exit status that follows."""

from __future__ import annotations

import os
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Self, TypeVar

import click

from lmcli.cli.files import STANDARD_OUTPUT, Files, send
from lmcli.cli.gates import Gates, RowCounts
from lmcli.cli.overwriting import check_are_not_data
from lmcli.cli.progress import ProgressBar
from lmcli.errors import Notice
from lmcli.render.escape import visible

if TYPE_CHECKING:
    from lmcli.core.outcomes import Outcomes
    from lmcli.data.dataset import Dataset
    from lmcli.design.study import Study
    from lmcli.render.terminal import Terminal
    from lmcli.report.model import Document, Report

T = TypeVar("T")
# A path, and what makes the model to write there.
Save = tuple[str, Callable[[], bytes]]

GATE_TRIPPED = 3
_MOST_WARNINGS = 20


class Output:
    def __init__(self, format: str, table: str | None, path: str | None, gates: Gates, is_report: bool) -> None:
        """A report is written even when a gate trips, since it says why. Predictions are not."""
        self.format, self.table, self.path, self.gates, self.is_report = format, table, path, gates, is_report
        self.files = Files()
        self.rows: RowCounts | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.files.discard()

    @property
    def is_screen(self) -> bool:
        return _is_screen(self.path)

    @property
    def terminal(self) -> Terminal:
        from lmcli.render.terminal import Terminal

        return Terminal(shutil.get_terminal_size().columns, _takes_colour(), True) if self.is_screen else Terminal()

    def protect_data(self, data: Dataset) -> None:
        check_are_not_data(self.files.replaced, data)

    def count_rows(self, study: Study) -> None:
        dropped = study.sums.all_dropped.total
        self.rows = RowCounts(dropped, dropped + study.sums.rows_used)

    def report(self, results: Outcomes[T], describe: Callable[[T], Report], save: Save | None = None) -> None:
        from lmcli.report.model import document

        report = document(results, describe)
        self.show(report)
        self.finish(report.notices, save)

    def show(self, document: Document) -> None:
        from lmcli.render.formats import render

        self.print(render(document, self.format, self.table, self.terminal))

    def print(self, text: str) -> None:
        self.write(self.path, [text.encode(errors="replace")], styled=self.format == "table")

    def write(self, path: str | None, pieces: Iterable[bytes], styled: bool = False) -> None:
        if _is_screen(path):
            ProgressBar.clear()
        self.files.write(path, pieces, styled)

    def finish(self, notices: Sequence[Notice], save: Save | None = None, failure: str = "") -> None:
        """Warns, and puts files in place: reports always, a model or predictions only if no gate trips."""
        failure = failure or self.gates.failure(notices, self.rows)
        notices = self.gates.unaccepted(notices, self.rows)
        if save and not failure:
            self.write(save[0], [save[1]()])
        if self.is_report or not failure:
            self.files.commit()
        elif self.files.are_staged:
            failure += f"; {self.path} was not written"
        ProgressBar.clear()
        for notice in notices[:_MOST_WARNINGS]:
            tell("warning", notice.message)
        if len(notices) > _MOST_WARNINGS:
            tell("warning", f"and {len(notices) - _MOST_WARNINGS:,} more, which --format json lists")
        if failure:
            tell("failed", failure + ("; the model was not saved" if save else ""))
            raise click.exceptions.Exit(GATE_TRIPPED)


def tell(kind: str, message: str, hint: str = "") -> None:
    """On standard error. In a log each message keeps to its line; on a screen it wraps."""
    if sys.stderr is None:
        return
    on_screen, label = sys.stderr.isatty(), f"{kind}:"
    # Only the excerpt of a formula, which is indented, starts a new line.
    first, *excerpt = f"{label} {message}".split("\n    ")
    lines = [visible(first), *(f"    {visible(line)}" for line in excerpt), *[f"  {visible(hint)}"] * bool(hint)]
    if on_screen:
        wrapper = textwrap.TextWrapper(
            shutil.get_terminal_size().columns, subsequent_indent="  ", break_on_hyphens=False
        )
        lines = [line if line.startswith("    ") else wrapper.fill(line) for line in lines]
        if _takes_colour():
            lines[0] = (
                click.style(label, fg="magenta" if kind == "warning" else "red", bold=True) + lines[0][len(label) :]
            )
    with suppress(OSError):
        text = "".join(f"{line}\n" for line in lines)
        send(sys.stderr.buffer, [text.encode(sys.stderr.encoding, "backslashreplace")], styled=True)


def _is_screen(path: str | None) -> bool:
    return path in (None, STANDARD_OUTPUT) and sys.stdout is not None and sys.stdout.isatty()


def _takes_colour() -> bool:
    return not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
