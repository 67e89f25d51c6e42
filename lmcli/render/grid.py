"""A document as paragraphs, and a view as columns of text: what all the formats for people share."""

from collections.abc import Iterator

from lmcli.frozen import Frozen
from lmcli.report.model import Document, Paragraph, Text, View
from lmcli.report.numbers import formatted


class GridColumn(Frozen):
    heading: str
    cells: list[str]
    is_numeric: bool


def grid_of(view: View) -> list[GridColumn]:
    columns = []
    for name, heading in view.headings.items():
        values = view.table.column(name)
        is_numeric = name in view.numeric or not any(isinstance(value, str | list) for value in values)
        cells = formatted(view.table, name)
        columns.append(
            GridColumn(heading, ["" if value is None else cell for value, cell in zip(values, cells)], is_numeric)
        )
    return [column for column in columns if any(column.cells)]


def paragraphs_of(document: Document, only: str | None) -> list[Paragraph]:
    paragraphs: list[Paragraph] = []
    for group, report in document.reports.items():
        if group:
            paragraphs.append([Text(document.group_name(group), "group")])
        if isinstance(report, str):
            paragraphs.append([Text(report)])
        elif only:
            table = report.tables[only]
            paragraphs.append([View(table, {name: name for name in table.columns})])
        else:
            paragraphs += report.paragraphs()
    shown = ([item for item in each if not isinstance(item, View) or item.table.rows] for each in paragraphs)
    return [paragraph for paragraph in shown if paragraph]


def fitting(widths: list[float], room: float) -> Iterator[list[int]]:
    """As many columns as fit at a time, each time with the first, which names the rows."""
    part = [0]
    for at in range(1, len(widths)):
        if len(part) > 1 and sum(widths[each] for each in (*part, at)) > room:
            yield part
            part = [0]
        part.append(at)
    yield part
