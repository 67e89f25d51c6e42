"""One self-contained HTML page."""

from collections.abc import Mapping

from msgspec.structs import replace

from lmcli.analysis.diagnose.plot_data import PlotData
from lmcli.render import escape
from lmcli.render.diagnostic_figures import as_image_tag
from lmcli.render.grid import paragraphs_of
from lmcli.render.markup import as_html
from lmcli.report.model import Document, Paragraph, Text

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2329; background: #fff; max-width: 62rem; margin: 2rem auto;
  padding: 0 1rem; }
h1 { font-size: 1.5rem; } h2 { margin-top: 3rem; border-bottom: 2px solid #1c2329; }
p { margin: .4rem 0; white-space: pre-wrap; }
table { border-collapse: collapse; margin: 1.2rem 0; display: block; overflow-x: auto; }
th, td { padding: .25rem .8rem; text-align: left; vertical-align: top; border-bottom: 1px solid #dde2e6; }
.number { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap; }
pre { background: #f2f4f6; padding: .5rem .8rem; margin: .2rem 0 .8rem; white-space: pre-wrap; }
img { max-width: 100%; }
.pass { color: #1a7038; } .warn { color: #8f5c00; } .fail { color: #b92a1d; } .skipped { color: #66707a; }
.pass, .warn, .fail { font-weight: 600; } p.pass, p.warn, p.fail { font-size: 1.2rem; margin-top: 1.6rem; }
</style>
"""


def page(document: Document, pictures: Mapping[tuple[str, ...], PlotData], name: str) -> bytes:
    title = escape.html(f"Diagnosis of {name}")
    parts = [_HEAD, f"<title>{title}</title>\n<h1>{title}</h1>\n"]
    for group, report in document.reports.items():
        paragraphs = paragraphs_of(replace(document, reports={group: report}), None)
        verdicts = [paragraph for paragraph in paragraphs if _is_verdict(paragraph)]
        rest = [paragraph for paragraph in paragraphs if not _is_verdict(paragraph)]
        notices = [*document.shared_notices, *document.own_notices(group)]
        warnings = [Text(f"Warning: {notice.message}") for notice in notices]
        parts.append(as_html([*rest[: bool(group)], *verdicts, warnings, *rest[bool(group) :]]))
        if group in pictures:
            parts.append(as_image_tag(pictures[group]))
    return "".join([*parts, "</html>\n"]).encode()


def _is_verdict(paragraph: Paragraph) -> bool:
    return isinstance(paragraph[0], Text) and paragraph[0].style in ("pass", "warn", "fail")
