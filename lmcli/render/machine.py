"""JSON, CSV and TSV, at full precision."""

import csv
import json
from collections.abc import Iterable, Sequence
from types import SimpleNamespace
from typing import Any

from lmcli.errors import Notice
from lmcli.render.escape import inert
from lmcli.report.model import Document, Report, Table, Value
from lmcli.report.numbers import is_undefined, joined

DELIMITERS = {"csv": ",", "tsv": "\t"}


def as_json(document: Document, only: str | None) -> str:
    objects = []
    for group, report in document.reports.items():
        content: dict[str, object] = {"group": dict(zip(document.by, group))} if document.by else {}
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
    keys = distinct(table.columns)
    records = [{key: None if is_undefined(value) else value for key, value in zip(keys, row)} for row in table.rows]
    return next(iter(records), None) if table.shape == "record" else records


def as_delimited(document: Document, only: str | None, delimiter: str) -> str:
    tables = {
        group: report.tables[only or report.main]
        for group, report in document.reports.items()
        if isinstance(report, Report)
    }
    # Groups differ in their columns where those are named after levels.
    keys = {group: distinct(table.columns) for group, table in tables.items()}
    columns = list(dict.fromkeys(key for its in keys.values() for key in its))
    rows: list[list[Value]] = [
        [*group, *map(dict(zip(keys[group], row)).get, columns)]
        for group, table in tables.items()
        for row in table.rows
    ]
    header: list[Value] = [*document.by, *columns]
    return delimited([list(map(_cell, row)) for row in (header, *rows)], delimiter)


def delimited(rows: Iterable[Sequence[Value]], delimiter: str) -> str:
    # The writer quotes a cell for a CR only if its own line ends hold one.
    lines: list[str] = []
    csv.writer(SimpleNamespace(write=lines.append), delimiter=delimiter, lineterminator="\r\n").writerows(rows)
    return "".join(line[:-2] + "\n" for line in lines)


def distinct(names: Sequence[str]) -> list[str]:
    """Names fit to be keys: a second `a` becomes `a_2`, or the next such name that is free."""
    taken, last_number, keys = set(names), dict[str, int](), []
    if len(taken) == len(names):
        return list(names)
    for name in names:
        key = name
        while name in last_number and key in taken:
            last_number[name] += 1
            key = f"{name}_{last_number[name]}"
        last_number.setdefault(name, 1)
        taken.add(key)
        keys.append(key)
    return keys


def _cell(value: Value) -> Value:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        value = joined(value)
    return inert(value) if isinstance(value, str) else "" if is_undefined(value) else value
