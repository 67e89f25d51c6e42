"""A report: tables for programs, and an arrangement of those tables for people."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from msgspec import field

from lmcli.core.outcomes import Outcomes, group_name
from lmcli.core.types import Floats
from lmcli.errors import DataError, Notice
from lmcli.frozen import Frozen

T = TypeVar("T")
Value = str | float | list[str] | None


class Table(Frozen):
    """Unrounded values. None and NaN both mean undefined."""

    columns: tuple[str, ...]
    rows: list[tuple[Any, ...]]
    # JSON shows a record as one object, and a list as its bare values.
    shape: str = "records"

    @staticmethod
    def of(columns: str, rows: Iterable[Sequence[Value]]) -> Table:
        return Table(tuple(columns.split()), list(map(tuple, rows)))

    @staticmethod
    def record(**fields: Value) -> Table:
        return Table(tuple(fields), [tuple(fields.values())], "record")

    @property
    def fields(self) -> dict[str, Any]:
        return dict(zip(self.columns, self.rows[0]))

    def column(self, name: str) -> list[Any]:
        at = self.columns.index(name)
        return [row[at] for row in self.rows]


class Text(Frozen):
    text: str
    # title, command (never wrapped), note, or a verdict.
    style: str = ""


class View(Frozen):
    """Some columns of a table, under headings."""

    table: Table
    headings: Mapping[str, str]
    # Columns of text that line up as numbers do.
    numeric: Sequence[str] = ()


class Scatterplot(Frozen):
    """Drawn on a terminal only."""

    title: str
    x: Floats
    y: Floats


# What belongs together. Blank lines go between paragraphs.
Paragraph = Sequence[Text | View | Scatterplot]


class Report(Frozen):
    tables: dict[str, Table]
    # The table that csv and tsv give by default.
    main: str
    paragraphs: Callable[[], list[Paragraph]]
    notices: Sequence[Notice]


class Document(Frozen):
    """Each group's report, or why it has none."""

    by: tuple[str, ...]
    reports: dict[tuple[str, ...], Report | str]
    # What concerns the whole input.
    shared_notices: Sequence[Notice] = field(default_factory=tuple)

    def group_name(self, group: tuple[str, ...]) -> str:
        return group_name(self.by, group)

    def own_notices(self, group: tuple[str, ...]) -> Sequence[Notice]:
        report = self.reports[group]
        return [Notice("group_failed", report)] if isinstance(report, str) else report.notices

    @property
    def notices(self) -> list[Notice]:
        return [*self.shared_notices] + [
            Notice(notice.code, f"{self.group_name(group)}: {notice.message}") if group else notice
            for group in self.reports
            for notice in self.own_notices(group)
        ]


def document(outcomes: Outcomes[T], report: Callable[[T], Report]) -> Document:
    reports = {
        group: f"not fitted: {result.message}" if isinstance(result, DataError) else report(result)
        for group, result in outcomes.results.items()
    }
    return Document(outcomes.by, reports, outcomes.notices)
