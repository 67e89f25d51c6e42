"""JSON, CSV and TSV, at full precision."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from typing import Any

from lmcli.errors import Notice
from lmcli.render.escape import inert
from lmcli.report.model import Document, Report, Table
from lmcli.report.numbers import is_undefined

DELIMITERS = {"csv": ",", "tsv": "\t"}


def as_json(document: Document, only: str | None) -> str:
    objects = []
    for group, report in document.reports.items():
        content: dict[str, Any] = {"group": dict(zip(document.by, group))} if document.by else {}
        if isinstance(report, str):
            content["error"] = report
        else:
            content |= {name: json_value(table) for name, table in report.tables.items() if only in (None, name)}
        content["warnings"] = warning_records([*document.shared_notices, *document.own_notices(group)])
        objects.append(json.dumps(content, allow_nan=False, indent=None if document.by else 2) + "\n")
    return "".join(objects)


def warning_records(notices: Iterable[Notice]) -> list[dict[str, str]]:
    return [{"code": notice.code, "message": notice.message} for notice in notices]


def json_value(table: Table) -> Any:
    if table.shape == "list":
        return [value for (value,) in table.rows]
    records = [
        {name: None if is_undefined(value) else value for name, value in zip(table.columns, row)} for row in table.rows
    ]
    return records[0] if table.shape == "record" else records


def as_delimited(document: Document, only: str | None, delimiter: str) -> str:
    tables = {
        group: report.tables[only or report.main]
        for group, report in document.reports.items()
        if isinstance(report, Report)
    }
    # Groups differ in their columns where those are named after levels.
    columns = list(dict.fromkeys(name for table in tables.values() for name in table.columns))
    rows: list[list[Any]] = [
        [*group, *map(dict(zip(table.columns, row)).get, columns)]
        for group, table in tables.items()
        for row in table.rows
    ]
    return delimited([list(map(_cell, row)) for row in ([*document.by, *columns], *rows)], delimiter)


def delimited(rows: Iterable[Sequence[Any]], delimiter: str) -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        value = " + ".join(value)
    return inert(value) if isinstance(value, str) else "" if is_undefined(value) else value
