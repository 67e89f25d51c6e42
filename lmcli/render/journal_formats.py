"""The table of `lmcli table` in the format asked for."""

from lmcli.render.booktabs import as_booktabs
from lmcli.render.formats import render
from lmcli.render.journal import as_html, as_markdown, as_text
from lmcli.render.terminal import Terminal
from lmcli.report.journal import Journal
from lmcli.report.model import Document, Report


def render_journal(journal: Journal, format: str, terminal: Terminal) -> str:
    if format == "table":
        return as_text(journal.layout, terminal)
    if writer := {"markdown": as_markdown, "latex": as_booktabs, "html": as_html}.get(format):
        return writer(journal.layout)
    table = journal.records if format == "json" else journal.rows
    return render(Document((), {(): Report({"models": table}, "models", list, [])}), format, None, terminal)
