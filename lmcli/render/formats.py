"""A document in the format asked for."""

from lmcli.errors import UsageError
from lmcli.render.grid import paragraphs_of
from lmcli.render.terminal import Terminal
from lmcli.report.model import Document, Report


def render(document: Document, format: str, only: str | None, terminal: Terminal) -> str:
    for report in document.reports.values():
        if only and isinstance(report, Report) and only not in report.tables:
            raise UsageError(f"these options give no table {only!r}", f"Choose from {', '.join(report.tables)}")
    if format == "table":
        return terminal.render(paragraphs_of(document, only))
    from lmcli.render.machine import DELIMITERS, as_delimited, as_json

    if format == "json":
        return as_json(document, only)
    if format in DELIMITERS:
        return as_delimited(document, only, DELIMITERS[format])
    from lmcli.render.latex import as_latex
    from lmcli.render.markup import as_markdown

    writers = {"markdown": as_markdown, "latex": as_latex}
    return writers[format](paragraphs_of(document, only))
