"""Markdown and HTML."""

from collections.abc import Callable, Iterator, Sequence

from lmcli.render import escape
from lmcli.render.grid import GridColumn, grid_of
from lmcli.report.model import Paragraph, Text, View


def pieces(
    paragraphs: list[Paragraph], text: Callable[[Text], str], table: Callable[[list[GridColumn]], str]
) -> Iterator[str]:
    for paragraph in paragraphs:
        for item in paragraph:
            if isinstance(item, View):
                yield table(grid_of(item))
            elif isinstance(item, Text):
                yield text(item)


def _rows(columns: list[GridColumn], text: Callable[[str], str], number: Callable[[str], str]) -> list[tuple[str, ...]]:
    return list(zip(*([text(each.heading), *map(number if each.is_numeric else text, each.cells)] for each in columns)))


def markdown_table(rows: Sequence[Sequence[str]], rules: Sequence[str]) -> str:
    """The first row is the header. Cells must be escaped already."""
    return "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], rules, *rows[1:]))


def as_markdown(paragraphs: list[Paragraph]) -> str:
    def text(item: Text) -> str:
        if item.style == "command":
            return f"    {escape.visible(item.text)}"
        return {"title": "**{}**", "group": "## {}"}.get(item.style, "{}").format(escape.markdown(item.text))

    def table(columns: list[GridColumn]) -> str:
        rules = ["---:" if column.is_numeric else ":---" for column in columns]
        return markdown_table(_rows(columns, escape.markdown, str), rules)

    return "\n\n".join(pieces(paragraphs, text, table)) + "\n"


def as_html(paragraphs: list[Paragraph]) -> str:
    def text(item: Text) -> str:
        tag = {"title": "h3", "group": "h2", "command": "pre"}.get(item.style, "p")
        return f'<{tag} class="{item.style}">{escape.html(item.text)}</{tag}>'

    def table(columns: list[GridColumn]) -> str:
        def cell(tag: str, content: str, column: GridColumn) -> str:
            style = "number" if column.is_numeric else content if column.heading == "Verdict" else ""
            return f'<{tag} class="{style}">{content}</{tag}>'

        rows = (
            "".join(cell("td" if number else "th", *each) for each in zip(row, columns))
            for number, row in enumerate(_rows(columns, escape.html, escape.html))
        )
        return "<table>\n" + "".join(f"<tr>{row}</tr>\n" for row in rows) + "</table>"

    return "\n".join(pieces(paragraphs, text, table)) + "\n"
