"""One table as the bytes of each format, written from the formats' own descriptions. A gap is None."""

import bz2
import csv
import gzip
import io
import lzma
import struct
import sys
import zipfile
from html import escape

import pyarrow as pa
from pyarrow import parquet

_SHEETS = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
_RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


def as_aligned(rows, justify=str.rjust):
    def cell(value):
        return "NA" if value is None else f'"{value}"' if " " in str(value) else str(value)

    width = 2 + max(len(cell(value)) for row in rows for value in row)
    return "".join("".join(justify(cell(value), width) for value in row) + "\n" for row in rows).encode()


def as_parquet(rows):
    data = io.BytesIO()
    parquet.write_table(pa.table({name: list(cells) for name, *cells in zip(*rows)}), data)
    return data.getvalue()


def as_xlsx(rows=None, **sheets):
    """Text that starts with # is an error cell."""

    def cell(place, value):
        if isinstance(value, str) and not value.startswith("#"):
            return f'<c r="{place}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        kind = {str: "e", bool: "b"}.get(type(value), "n")
        return f'<c r="{place}" t="{kind}"><v>{int(value) if kind == "b" else value}</v></c>'

    members, listed, links = {}, "", ""
    for number, (name, its_rows) in enumerate((sheets or {"Data": rows}).items(), 1):
        body = "".join(
            f'<row r="{line}">'
            + "".join(cell(f"{chr(65 + at)}{line}", value) for at, value in enumerate(row) if value is not None)
            + "</row>"
            for line, row in enumerate(its_rows, 1)
        )
        part = f"worksheets/sheet{number}.xml"
        members[f"xl/{part}"] = f'<worksheet xmlns="{_SHEETS}"><sheetData>{body}</sheetData></worksheet>'
        listed += f'<sheet name="{name}" sheetId="{number}" r:id="r{number}"/>'
        links += f'<Relationship Id="r{number}" Type="{_RELATIONS}/worksheet" Target="{part}"/>'
    book = f'<workbook xmlns="{_SHEETS}" xmlns:r="{_RELATIONS}"><sheets>{listed}</sheets></workbook>'
    root = f'<Relationship Id="r" Type="{_RELATIONS}/officeDocument" Target="xl/workbook.xml"/>'
    relations = {"_rels/.rels": root, "xl/_rels/workbook.xml.rels": links}
    members |= {name: f"<Relationships>{each}</Relationships>" for name, each in relations.items()}
    return zipped(members | {"xl/workbook.xml": book})


def as_ods(rows):
    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{escape(value)}</text:p></table:table-cell>'
        number = "" if value is None else f' office:value-type="float" office:value="{value}"'
        return f"<table:table-cell{number}/>"

    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    content = f'<office:spreadsheet><table:table table:name="Data">{body}</table:table></office:spreadsheet>'
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": kind, "META-INF/manifest.xml": "<manifest:manifest/>", "content.xml": content})


def _are_text(rows):
    return [any(isinstance(value, str) for value in column) for column in zip(*rows[1:])]


def as_dta(rows):
    """Stata 10's format, with text of 8 bytes."""
    names, texts = rows[0], _are_text(rows)
    data = struct.pack("<4BHI99x", 114, 2, 1, 0, len(names), len(rows) - 1)
    data += bytes(8 if is_text else 255 for is_text in texts) + b"".join(
        name.encode().ljust(33, b"\0") for name in names
    )
    data += bytes(2 * len(names) + 2) + b"".join((b"%8s" if each else b"%9.0g").ljust(49, b"\0") for each in texts)
    data += bytes((33 + 81) * len(names) + 5)
    for value, is_text in (pair for row in rows[1:] for pair in zip(row, texts)):
        number = 2.0**1023 if value is None else value
        data += struct.pack("8s", (value or "").encode("cp1252")) if is_text else struct.pack("<d", number)
    return data


def as_sav(rows):
    """Uncompressed, with names and text of 8 bytes."""
    names, texts = rows[0], _are_text(rows)
    data = struct.pack(
        "<4s60s5id84s", b"$FL2", b"@(#) SPSS", 2, len(names), 0, 0, len(rows) - 1, 100, b"01 Jan 2000:00:00"
    )
    for name, is_text in zip(names, texts):
        display = 0x010800 if is_text else 0x050802
        data += struct.pack("<6i8s", 2, 8 * is_text, 0, 0, display, display, name.encode().ljust(8))
    data += struct.pack("<12i", 7, 3, 4, 8, 20, 0, 0, -1, 1, 1, 2, 65001) + struct.pack("<2i", 999, 0)
    for value, is_text in (pair for row in rows[1:] for pair in zip(row, texts)):
        number = -sys.float_info.max if value is None else value
        data += (value or "").encode().ljust(8) if is_text else struct.pack("<d", number)
    return data


SAVERS = {
    "aligned right": as_aligned,
    "aligned left": lambda rows: as_aligned(rows, str.ljust),
    "parquet": as_parquet,
    "xlsx": as_xlsx,
    "xlsx with a title": lambda rows: as_xlsx([[], [None, "Trial of 2020"], [], *([None, *row] for row in rows)]),
    "xlsx with NA": lambda rows: as_xlsx([["NA" if value is None else value for value in row] for row in rows]),
    "ods": as_ods,
    "dta": as_dta,
    "sav": as_sav,
    "xz": lambda rows: lzma.compress(as_csv(rows)),
    "zip": lambda rows: zipped({"README.txt": "About", "__MACOSX/._d.csv": "", "data/d.csv": as_csv(rows)}),
    "dta in gzip": lambda rows: gzip.compress(as_dta(rows)),
    "parquet in bzip2": lambda rows: bz2.compress(as_parquet(rows)),
    "xlsx in zip": lambda rows: zipped({"d.xlsx": as_xlsx(rows)}),
}
